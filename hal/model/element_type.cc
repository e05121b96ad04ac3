#include "hal/model/element_type.h"

#include <algorithm>
#include <ostream>

namespace nnhal {
namespace {

struct Traits {
  std::string_view name;
  std::string_view short_name;
  int bits = 0;
};

// In the order of ElementType.
constexpr Traits kTraits[] = {
    {"opaque", "opaque", 0},  {"bool", "bool", 8},    {"int2", "i2", 2},
    {"uint2", "u2", 2},       {"int4", "i4", 4},      {"uint4", "u4", 4},
    {"int8", "i8", 8},        {"uint8", "u8", 8},     {"int16", "i16", 16},
    {"uint16", "u16", 16},    {"int32", "i32", 32},   {"uint32", "u32", 32},
    {"int64", "i64", 64},     {"uint64", "u64", 64},  {"float16", "f16", 16},
    {"bfloat16", "bf16", 16}, {"float32", "f32", 32}, {"float64", "f64", 64},
};

const Traits& TraitsOf(ElementType type) { return kTraits[static_cast<int>(type)]; }

}  // namespace

bool IsSignedInteger(ElementType type) { return TraitsOf(type).name.front() == 'i'; }
int BitWidth(ElementType type) { return TraitsOf(type).bits; }

std::ostream& operator<<(std::ostream& stream, ElementType type) {
  return stream << TraitsOf(type).name;
}

std::string_view ShortName(ElementType type) { return TraitsOf(type).short_name; }

std::optional<ElementType> ElementTypeWithShortName(std::string_view name) {
  const Traits* found = std::ranges::find(kTraits, name, &Traits::short_name);
  if (found == std::end(kTraits)) return std::nullopt;
  return static_cast<ElementType>(found - kTraits);
}

}  // namespace nnhal
