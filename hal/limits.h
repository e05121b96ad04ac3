// Every limit on what a client may ask for, or a user may hand in. All are far above real use.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace nnhal {

// Shapes. The byte limit holds for declared, requested and inferred shapes alike.
inline constexpr int kMaxRank = 16;
inline constexpr int64_t kMaxDimension = INT32_MAX;
inline constexpr int64_t kMaxOperandBytes = UINT32_MAX;
inline constexpr size_t kMaxSizeNameBytes = 128;

// Models. Operands, operations and arguments are counted over all subgraphs together.
inline constexpr int64_t kMaxOperands = 4'000'000;
inline constexpr int64_t kMaxOperations = 1'000'000;
inline constexpr int64_t kMaxOperationArguments = 16'000'000;
inline constexpr int64_t kMaxSubgraphs = 10'000;
inline constexpr int kMaxSubgraphDepth = 32;
inline constexpr int64_t kMaxExtensions = 32'767;
inline constexpr int64_t kMaxExtensionNameBytes = 256;

// Operations whose kernels take time or private memory that no tensor's size bounds.
inline constexpr int64_t kMaxCandidateBoxes = 1 << 22;
inline constexpr int64_t kMaxSuppressedBoxes = 1 << 20;
inline constexpr int64_t kMaxRecurrentRow = 1 << 22;
inline constexpr int64_t kMaxRegionSamples = 1024;      // Along one side of a bin.
inline constexpr int64_t kMaxHashedRowBytes = 4 << 20;  // A hash cannot be set aside.

// Memory.
inline constexpr int64_t kMaxPools = 4096;  // In one model or request.
inline constexpr int64_t kMaxPoolBytes = int64_t{8} << 30;
inline constexpr int64_t kMaxArenaBytes = int64_t{8} << 30;   // All that one run may allocate.
inline constexpr int64_t kMaxFoldedBytes = int64_t{1} << 30;  // Beyond it, folding stops.
inline constexpr double kMaxFoldedWork = 4e9;                 // Likewise, in arithmetic steps.
inline constexpr int kMaxCachedShapes = 16;  // Compilations kept for each part of a dynamic model.
inline constexpr int64_t kMaxParameterBytes = 4096;  // Of one operand that steers a shape.

// Calls.
inline constexpr int kMaxMessageBytes = 64 << 20;
inline constexpr int64_t kMaxParsedBytes = 1 << 30;  // What one message takes once it is parsed.
inline constexpr int64_t kMaxRingBytes = 16 << 20;
inline constexpr int64_t kMaxHintBytes = 64 << 10;
inline constexpr size_t kMaxWaitFences = 1024;
inline constexpr size_t kMaxBufferRoles = 4096;

// The daemon. What one client may hold is limited by the quotas of service/tenancy/policy.h.
inline constexpr int kMaxConcurrentCalls = 16'384;
inline constexpr int kMaxThreads = 1024;
inline constexpr std::chrono::seconds kLeaseIdleTimeout{300};
inline constexpr size_t kMaxNameBytes = 1024;  // Of a model's name or a command line. More is cut.

// Plans. Each step holds a model and a burst in a daemon.
inline constexpr size_t kMaxPlanSteps = 1000;

// Model files. What an import adds, such as dense weights for sparse ones, may take this many bytes
// beyond 8 times the file's own constants.
inline constexpr int64_t kMaxImportedBytes = 64 << 20;
inline constexpr int64_t kMaxMetadataBytes = 1 << 20;  // As stored, and again once it is read.

// Files other than models and arrays.
inline constexpr int64_t kMaxPicturePixels = 1 << 27;
inline constexpr int64_t kMaxLabelFileBytes = 16 << 20;
inline constexpr size_t kMaxSettingsFileBytes = 1 << 20;  // Configuration, keys and certificates.

// Loops.
inline constexpr std::chrono::nanoseconds kDefaultLoopTimeout = std::chrono::seconds(2);
inline constexpr std::chrono::nanoseconds kMaxLoopTimeout = std::chrono::seconds(15);

}  // namespace nnhal
