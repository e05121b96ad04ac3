// The operations of the built-in extension, and their kernels' parameters. docs/operations.md says
// what each computes. An id never changes its meaning.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "hal/model/extension.h"
#include "hal/operations/built_in.h"
#include "hal/operations/general/window.h"
#include "hal/operations/spec.h"

namespace nnhal {
namespace built_in {

constexpr OperationType WithId(uint16_t id) {
  return OperationType{ExtensionCode(kBuiltInPrefix, id)};
}

inline constexpr OperationType kGelu = WithId(0);
inline constexpr OperationType kCos = WithId(1);
inline constexpr OperationType kRound = WithId(2);
inline constexpr OperationType kSign = WithId(3);
inline constexpr OperationType kAtan2 = WithId(4);
inline constexpr OperationType kFloorMod = WithId(5);
inline constexpr OperationType kCumsum = WithId(6);
inline constexpr OperationType kRange = WithId(7);
inline constexpr OperationType kShape = WithId(8);
inline constexpr OperationType kGatherNd = WithId(9);
inline constexpr OperationType kScatterNd = WithId(10);
inline constexpr OperationType kUpdateSlice = WithId(11);
inline constexpr OperationType kWhere = WithId(12);
inline constexpr OperationType kConv3d = WithId(13);
inline constexpr OperationType kNonMaxSuppression = WithId(14);
inline constexpr OperationType kQuantizedSequenceLstm = WithId(15);  // See lstm.h.

// Some core operations have a wide form, such as WIDE_ADD. It has the same operands, meaning and
// kernel parameters, but takes any rank, and some more types.
inline constexpr uint16_t kFirstWideId = 0x1000;
constexpr OperationType Wide(OperationType core) {
  return WithId(kFirstWideId + static_cast<uint16_t>(core));
}

// The core operation that `type` is the wide form of, or else `type`.
constexpr OperationType Narrow(OperationType type) {
  const int64_t code =
      int64_t{static_cast<int32_t>(type)} - ExtensionCode(kBuiltInPrefix, kFirstWideId);
  return code >= 0 && code < kCoreOperationCount ? static_cast<OperationType>(code) : type;
}

}  // namespace built_in

// Their part of the operation table, in order of code. FindOperation looks here too.
std::span<const OperationSpec> BuiltInOperations();

std::vector<OperationSpec> BuiltInMathOperations();
std::vector<OperationSpec> BuiltInIndexingOperations();
std::vector<OperationSpec> BuiltInLayerOperations();
std::vector<OperationSpec> BuiltInLstmOperations();
std::vector<OperationSpec> WideOperations();

struct GeluParameters {
  bool approximate = false;  // With tanh, in place of the error function.
};

struct CumsumParameters {
  int axis = 0;
  bool exclusive = false;  // A sum leaves out the element in its own place.
  bool reverse = false;
};

// RANGE has no inputs. Element i is start + i * step.
struct RangeParameters {
  double start = 0;
  double step = 1;
};

// For depth, height and width.
struct Conv3dParameters {
  std::array<WindowAxis, 3> axes;
};

struct SuppressionParameters {
  enum Input { kBoxes, kScores };
  enum Output { kChosenIndices, kChosenScores, kCount };

  double iou_threshold = 0;
  double score_threshold = 0;
  double sigma = 0;  // Of soft suppression, which is off at 0.
};

}  // namespace nnhal
