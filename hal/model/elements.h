// Reads and writes single elements of any type as doubles, which hold all of them exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "hal/model/operand_type.h"

namespace nnhal {

// IEEE binary16, as its bits. Rounds to nearest, ties to even.
double HalfToDouble(uint16_t bits);
uint16_t DoubleToHalf(double value);

// Rounds half away from zero and saturates. NaN gives 0.
template <typename Integer>
Integer RoundAndSaturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  return static_cast<Integer>(std::clamp<double>(std::round(value), Limits::min(), Limits::max()));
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

// The stored value of an element: a quantized one is its integer, and a boolean is 0 or 1.
inline double LoadElement(Storage storage, const std::byte* data, int64_t index) {
  switch (storage) {
    case Storage::kFloat32:
      return LoadAs<float>(data, index);
    case Storage::kFloat16:
      return HalfToDouble(LoadAs<uint16_t>(data, index));
    case Storage::kInt32:
      return LoadAs<int32_t>(data, index);
    case Storage::kUint32:
      return LoadAs<uint32_t>(data, index);
    case Storage::kInt16:
      return LoadAs<int16_t>(data, index);
    case Storage::kUint16:
      return LoadAs<uint16_t>(data, index);
    case Storage::kInt8:
      return LoadAs<int8_t>(data, index);
    case Storage::kUint8:
      return LoadAs<uint8_t>(data, index);
    case Storage::kBool:
      return LoadAs<uint8_t>(data, index) != 0 ? 1 : 0;
    case Storage::kNone:
      break;
  }
  return 0;
}

// Stores the nearest value that the type can hold.
void StoreElement(Storage storage, std::byte* data, int64_t index, double value);

struct ValueRange {
  double lowest = 0;
  double highest = 0;
};

// The least and greatest stored values. They are infinite for floats.
ValueRange RangeOf(Storage storage);

}  // namespace nnhal
