#include "hal/model/operand_type.h"

#include <ostream>

namespace nnhal {
namespace {

struct Traits {
  std::string_view name;
  Storage storage = Storage::kNone;
  int size = 0;
  bool is_tensor = false;
  bool is_quantized = false;
};

// Indexed by code.
constexpr Traits kTraits[kCoreOperandTypeCount] = {
    {"FLOAT32", Storage::kFloat32, 4},
    {"INT32", Storage::kInt32, 4},
    {"UINT32", Storage::kUint32, 4},
    {"TENSOR_FLOAT32", Storage::kFloat32, 4, true},
    {"TENSOR_INT32", Storage::kInt32, 4, true},
    {"TENSOR_QUANT8_ASYMM", Storage::kUint8, 1, true, true},
    {"BOOL", Storage::kBool, 1},
    {"TENSOR_QUANT16_SYMM", Storage::kInt16, 2, true, true},
    {"TENSOR_FLOAT16", Storage::kFloat16, 2, true},
    {"TENSOR_BOOL8", Storage::kBool, 1, true},
    {"FLOAT16", Storage::kFloat16, 2},
    {"TENSOR_QUANT8_SYMM_PER_CHANNEL", Storage::kInt8, 1, true, true},
    {"TENSOR_QUANT16_ASYMM", Storage::kUint16, 2, true, true},
    {"TENSOR_QUANT8_SYMM", Storage::kInt8, 1, true, true},
    {"TENSOR_QUANT8_ASYMM_SIGNED", Storage::kInt8, 1, true, true},
    {"SUBGRAPH"},
};

Traits TraitsOf(OperandType type) {
  return IsCore(type) ? kTraits[static_cast<int>(type)] : Traits{};
}

}  // namespace

bool IsTensor(OperandType type) { return TraitsOf(type).is_tensor; }
bool IsScalar(OperandType type) { return !IsTensor(type) && ElementSize(type) > 0; }
bool IsQuantized(OperandType type) { return TraitsOf(type).is_quantized; }
Storage StorageOf(OperandType type) { return TraitsOf(type).storage; }
int64_t ElementSize(OperandType type) { return TraitsOf(type).size; }

std::ostream& operator<<(std::ostream& stream, OperandType type) {
  if (IsCore(type)) return stream << TraitsOf(type).name;
  return stream << (IsExtension(type) ? "extension type " : "type ") << static_cast<int32_t>(type);
}

std::optional<OperandType> OperandTypeNamed(std::string_view name) {
  for (int code = 0; code < kCoreOperandTypeCount; ++code) {
    if (kTraits[code].name == name) return static_cast<OperandType>(code);
  }
  return std::nullopt;
}

}  // namespace nnhal
