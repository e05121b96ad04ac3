// The types of operands, with their codes: NNAPI's, and those of the built-in extension.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

#include "hal/model/element_type.h"
#include "hal/model/extension.h"

namespace nnhal {

enum class OperandType : int32_t {
  kFloat32 = 0,
  kInt32 = 1,
  kUint32 = 2,
  kTensorFloat32 = 3,
  kTensorInt32 = 4,
  kTensorQuant8Asymm = 5,
  kBool = 6,
  kTensorQuant16Symm = 7,
  kTensorFloat16 = 8,
  kTensorBool8 = 9,
  kFloat16 = 10,
  kTensorQuant8SymmPerChannel = 11,
  kTensorQuant16Asymm = 12,
  kTensorQuant8Symm = 13,
  kTensorQuant8AsymmSigned = 14,
  kSubgraph = 15,

  // The built-in extension's. They are not quantized, except as compressed weights.
  kTensorInt64 = ExtensionCode(kBuiltInPrefix, 0),
  kTensorUint64,
  kTensorUint32,
  kTensorInt16,
  kTensorUint16,
  kTensorInt8,
  kTensorUint8,
  kTensorFloat64,
  kTensorBfloat16,
  kTensorInt4,
  kTensorUint4,
  kTensorInt2,
  kTensorUint2,
};
inline constexpr int kCoreOperandTypeCount = 16;

constexpr bool IsExtension(OperandType type) {
  return ExtensionPrefix(static_cast<int32_t>(type)) > 0;
}
constexpr bool IsCore(OperandType type) {
  return type >= OperandType::kFloat32 && type <= OperandType::kSubgraph;
}

constexpr bool IsBuiltIn(OperandType type) {
  return type >= OperandType::kTensorInt64 && type <= OperandType::kTensorUint2;
}

// Whether `type`, from a valid model, is one that only a vendor's device knows.
constexpr bool IsVendorType(OperandType type) { return IsExtension(type) && !IsBuiltIn(type); }

// All of these accept any code. One that is neither core nor built in is opaque, with size 0.
bool IsTensor(OperandType type);
bool IsScalar(OperandType type);
bool IsQuantized(OperandType type);
ElementType ElementTypeOf(OperandType type);
int64_t ElementSize(OperandType type);

// The type of a tensor of these elements that is not quantized. `element` is not opaque.
OperandType TensorTypeOf(ElementType element);

// Names are NNAPI's, such as TENSOR_FLOAT32.
std::ostream& operator<<(std::ostream& stream, OperandType type);
std::optional<OperandType> OperandTypeNamed(std::string_view name);

}  // namespace nnhal
