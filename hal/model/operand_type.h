// The element types of NNAPI, with their codes.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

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
};
inline constexpr int kCoreOperandTypeCount = 16;

// How the elements of a type lie in memory.
enum class Storage : uint8_t {
  kNone,
  kFloat32,
  kFloat16,
  kInt32,
  kUint32,
  kInt16,
  kUint16,
  kInt8,
  kUint8,
  kBool,
};

// An extension's type and operation codes are a 15-bit prefix above a 16-bit id.
constexpr int32_t ExtensionPrefix(int32_t code) { return code >> 16; }
constexpr bool IsExtension(OperandType type) {
  return ExtensionPrefix(static_cast<int32_t>(type)) > 0;
}
constexpr bool IsCore(OperandType type) {
  return type >= OperandType::kFloat32 && type <= OperandType::kSubgraph;
}

// All of these accept any code. One that is not a core type has no storage and size 0.
bool IsTensor(OperandType type);
bool IsScalar(OperandType type);
bool IsQuantized(OperandType type);
Storage StorageOf(OperandType type);
int64_t ElementSize(OperandType type);

// Names are NNAPI's, such as TENSOR_FLOAT32.
std::ostream& operator<<(std::ostream& stream, OperandType type);
std::optional<OperandType> OperandTypeNamed(std::string_view name);

}  // namespace nnhal
