// How the elements of a tensor lie in memory, whatever they stand for.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

namespace nnhal {

enum class ElementType : uint8_t {
  kOpaque,  // Of a vendor's type, which only its device can read.
  kBool,    // A byte, which is true unless it is 0.

  // Only constants have these. They are packed from each byte's lowest bit up, with no gaps.
  kInt2,
  kUint2,
  kInt4,
  kUint4,

  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
};

constexpr bool IsInteger(ElementType type) {
  return type >= ElementType::kInt2 && type <= ElementType::kUint64;
}
constexpr bool IsFloat(ElementType type) { return type >= ElementType::kFloat16; }
constexpr bool IsPacked(ElementType type) {
  return type >= ElementType::kInt2 && type <= ElementType::kUint4;
}
bool IsSignedInteger(ElementType type);

// Both are 0 for kOpaque. The size is in bytes, and is 1 for a packed type.
int BitWidth(ElementType type);
inline int64_t ElementSize(ElementType type) { return (BitWidth(type) + 7) / 8; }

// The bytes that `count` elements take.
inline int64_t ByteSize(ElementType type, int64_t count) {
  return (BitWidth(type) * count + 7) / 8;
}

// Names are NumPy's, such as float32.
std::ostream& operator<<(std::ostream& stream, ElementType type);

// As a graph's text has them, such as f32.
std::string_view ShortName(ElementType type);
std::optional<ElementType> ElementTypeWithShortName(std::string_view name);

}  // namespace nnhal
