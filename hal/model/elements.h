// Reads and writes single elements of any type. A double holds all of them exactly but the 64-bit
// integers, so integers have accessors of their own.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "hal/model/element_type.h"

namespace nnhal {

// IEEE binary16, as its bits. Rounds to nearest, ties to even.
double HalfToDouble(uint16_t bits);
uint16_t DoubleToHalf(double value);

// The upper half of a float, rounded likewise.
double Bfloat16ToDouble(uint16_t bits);
uint16_t DoubleToBfloat16(double value);

// Rounds half away from zero and saturates. NaN gives 0.
template <typename Integer>
Integer RoundAndSaturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  value = std::round(value);
  // The greatest 64-bit integers round up as doubles, so clamping would leave them out of range.
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(std::max(value, static_cast<double>(Limits::min())));
}

template <typename T>
T LoadAs(const std::byte* data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void StoreAs(std::byte* data, int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

// An element of an integer or boolean type. A uint64 comes as its bits.
int64_t LoadInteger(ElementType type, const std::byte* data, int64_t index);

// Keeps the low bits of `value`, so it wraps. A boolean is true unless `value` is 0.
void StoreInteger(ElementType type, std::byte* data, int64_t index, int64_t value);

// The stored value of an element: a quantized one is its integer, and a boolean is 0 or 1.
inline double LoadElement(ElementType type, const std::byte* data, int64_t index) {
  switch (type) {
    case ElementType::kFloat32:
      return LoadAs<float>(data, index);
    case ElementType::kFloat16:
      return HalfToDouble(LoadAs<uint16_t>(data, index));
    case ElementType::kBfloat16:
      return Bfloat16ToDouble(LoadAs<uint16_t>(data, index));
    case ElementType::kFloat64:
      return LoadAs<double>(data, index);
    case ElementType::kInt8:
      return LoadAs<int8_t>(data, index);
    case ElementType::kUint8:
      return LoadAs<uint8_t>(data, index);
    case ElementType::kUint64:
      return static_cast<double>(LoadAs<uint64_t>(data, index));
    default:
      return static_cast<double>(LoadInteger(type, data, index));
  }
}

// Stores the nearest value that the type can hold.
void StoreElement(ElementType type, std::byte* data, int64_t index, double value);

struct ValueRange {
  double lowest = 0;
  double highest = 0;
};

// The least and greatest stored values. They are infinite for floats.
ValueRange RangeOf(ElementType type);

}  // namespace nnhal
