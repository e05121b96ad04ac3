#include "hal/model/operand_type.h"

#include <ostream>

namespace nnhal {
namespace {

using enum ElementType;

struct Traits {
  std::string_view name;
  ElementType element = ElementType::kOpaque;
  bool is_tensor = false;
  bool is_quantized = false;
};

// Indexed by code.
constexpr Traits kTraits[kCoreOperandTypeCount] = {
    {"FLOAT32", kFloat32},
    {"INT32", kInt32},
    {"UINT32", kUint32},
    {"TENSOR_FLOAT32", kFloat32, true},
    {"TENSOR_INT32", kInt32, true},
    {"TENSOR_QUANT8_ASYMM", kUint8, true, true},
    {"BOOL", kBool},
    {"TENSOR_QUANT16_SYMM", kInt16, true, true},
    {"TENSOR_FLOAT16", kFloat16, true},
    {"TENSOR_BOOL8", kBool, true},
    {"FLOAT16", kFloat16},
    {"TENSOR_QUANT8_SYMM_PER_CHANNEL", kInt8, true, true},
    {"TENSOR_QUANT16_ASYMM", kUint16, true, true},
    {"TENSOR_QUANT8_SYMM", kInt8, true, true},
    {"TENSOR_QUANT8_ASYMM_SIGNED", kInt8, true, true},
    {"SUBGRAPH"},
};

// Indexed by id.
constexpr Traits kBuiltInTraits[] = {
    {"TENSOR_INT64", kInt64, true},       {"TENSOR_UINT64", kUint64, true},
    {"TENSOR_UINT32", kUint32, true},     {"TENSOR_INT16", kInt16, true},
    {"TENSOR_UINT16", kUint16, true},     {"TENSOR_INT8", kInt8, true},
    {"TENSOR_UINT8", kUint8, true},       {"TENSOR_FLOAT64", kFloat64, true},
    {"TENSOR_BFLOAT16", kBfloat16, true}, {"TENSOR_INT4", kInt4, true},
    {"TENSOR_UINT4", kUint4, true},       {"TENSOR_INT2", kInt2, true},
    {"TENSOR_UINT2", kUint2, true},
};

Traits TraitsOf(OperandType type) {
  if (IsCore(type)) return kTraits[static_cast<int>(type)];
  return IsBuiltIn(type) ? kBuiltInTraits[static_cast<uint16_t>(type)] : Traits{};
}

template <typename Predicate>
std::optional<OperandType> FindType(const Predicate& is_wanted) {
  for (int code = 0; code < kCoreOperandTypeCount; ++code) {
    if (is_wanted(kTraits[code])) return static_cast<OperandType>(code);
  }
  for (int id = 0; id < std::ssize(kBuiltInTraits); ++id) {
    if (is_wanted(kBuiltInTraits[id])) return OperandType{ExtensionCode(kBuiltInPrefix, id)};
  }
  return std::nullopt;
}

}  // namespace

bool IsTensor(OperandType type) { return TraitsOf(type).is_tensor; }
bool IsScalar(OperandType type) { return !IsTensor(type) && ElementSize(type) > 0; }
bool IsQuantized(OperandType type) { return TraitsOf(type).is_quantized; }
ElementType ElementTypeOf(OperandType type) { return TraitsOf(type).element; }
int64_t ElementSize(OperandType type) { return ElementSize(ElementTypeOf(type)); }

OperandType TensorTypeOf(ElementType element) {
  return *FindType([&](const Traits& traits) {
    return traits.element == element && traits.is_tensor && !traits.is_quantized;
  });
}

std::ostream& operator<<(std::ostream& stream, OperandType type) {
  if (IsCore(type) || IsBuiltIn(type)) return stream << TraitsOf(type).name;
  return stream << (IsExtension(type) ? "extension type " : "type ") << static_cast<int32_t>(type);
}

std::optional<OperandType> OperandTypeNamed(std::string_view name) {
  return FindType([&](const Traits& traits) { return traits.name == name; });
}

}  // namespace nnhal
