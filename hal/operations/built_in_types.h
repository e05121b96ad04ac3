// The codes of the built-in extension's operations. docs/operations.md says what each computes. An
// id never changes its meaning.
#pragma once

#include <cstdint>

#include "hal/model/extension.h"
#include "hal/model/operation_type.h"
#include "hal/operations/built_in.h"

namespace nnhal::built_in {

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
inline constexpr OperationType kQuantizedSequenceLstm = WithId(15);
inline constexpr OperationType kCeil = WithId(16);
inline constexpr OperationType kErf = WithId(17);
inline constexpr OperationType kSilu = WithId(18);
inline constexpr OperationType kTruncateDiv = WithId(19);
inline constexpr OperationType kLayerNorm = WithId(20);
inline constexpr OperationType kRmsNorm = WithId(21);
inline constexpr OperationType kAttention = WithId(22);
inline constexpr OperationType kRotary = WithId(23);
inline constexpr OperationType kBitwiseAnd = WithId(24);
inline constexpr OperationType kBitwiseOr = WithId(25);
inline constexpr OperationType kBitwiseXor = WithId(26);
inline constexpr OperationType kShiftLeft = WithId(27);
inline constexpr OperationType kShiftRight = WithId(28);
inline constexpr OperationType kBitcast = WithId(29);
inline constexpr OperationType kUnique = WithId(30);
inline constexpr OperationType kDft = WithId(31);
inline constexpr OperationType kRandomBits = WithId(32);
inline constexpr OperationType kRandomUniform = WithId(33);
inline constexpr OperationType kRandomNormal = WithId(34);

// Most of NNAPI's operations are a general one within limits. This is the code of that general
// operation, which has the same name and operands, but takes any rank and type, and broadcasts.
inline constexpr uint16_t kFirstGeneralId = 0x1000;
constexpr OperationType General(OperationType nnapi) {
  return WithId(kFirstGeneralId + static_cast<uint16_t>(nnapi));
}

// The reverse of General. Any other code stays as it is.
constexpr OperationType InNnapi(OperationType type) {
  const int64_t code =
      int64_t{static_cast<int32_t>(type)} - ExtensionCode(kBuiltInPrefix, kFirstGeneralId);
  return code >= 0 && code < kCoreOperationCount ? static_cast<OperationType>(code) : type;
}

}  // namespace nnhal::built_in
