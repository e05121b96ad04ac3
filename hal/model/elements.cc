#include "hal/model/elements.h"

namespace nnhal {
namespace {

constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7c00;
constexpr uint16_t kHalfNan = 0x7e00;
constexpr int kHalfFractionBits = 10;
constexpr int kHalfMinExponent = -14;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <typename Integer>
constexpr ValueRange kRangeOf = {std::numeric_limits<Integer>::min(),
                                 std::numeric_limits<Integer>::max()};

}  // namespace

double HalfToDouble(uint16_t bits) {
  const int exponent = (bits & kHalfInfinity) >> kHalfFractionBits;
  const int fraction = bits & ((1 << kHalfFractionBits) - 1);
  double magnitude = 0;
  if (exponent == 31) {
    magnitude = fraction == 0 ? kInfinity : std::numeric_limits<double>::quiet_NaN();
  } else {
    const int significand = exponent == 0 ? fraction : fraction + (1 << kHalfFractionBits);
    magnitude = significand * 0x1p-25 * (int64_t{1} << std::max(exponent, 1));
  }
  return (bits & kHalfSign) != 0 ? -magnitude : magnitude;
}

uint16_t DoubleToHalf(double value) {
  if (std::isnan(value)) return kHalfNan;
  const uint16_t sign = std::signbit(value) ? kHalfSign : 0;
  const double magnitude = std::abs(value);
  if (magnitude >= 65520) return sign | kHalfInfinity;
  const int exponent = magnitude < 0x1p-14 ? kHalfMinExponent : std::ilogb(magnitude);
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(magnitude, kHalfFractionBits - exponent)));
  // The leading bit of the significand carries into the exponent field, which supplies its bias.
  return sign | (((exponent - kHalfMinExponent) << kHalfFractionBits) + significand);
}

void StoreElement(Storage storage, std::byte* data, int64_t index, double value) {
  switch (storage) {
    case Storage::kFloat32:
      return StoreAs(data, index, static_cast<float>(value));
    case Storage::kFloat16:
      return StoreAs(data, index, DoubleToHalf(value));
    case Storage::kInt32:
      return StoreAs(data, index, RoundAndSaturate<int32_t>(value));
    case Storage::kUint32:
      return StoreAs(data, index, RoundAndSaturate<uint32_t>(value));
    case Storage::kInt16:
      return StoreAs(data, index, RoundAndSaturate<int16_t>(value));
    case Storage::kUint16:
      return StoreAs(data, index, RoundAndSaturate<uint16_t>(value));
    case Storage::kInt8:
      return StoreAs(data, index, RoundAndSaturate<int8_t>(value));
    case Storage::kUint8:
      return StoreAs(data, index, RoundAndSaturate<uint8_t>(value));
    case Storage::kBool:
      return StoreAs<uint8_t>(data, index, value != 0 ? 1 : 0);
    case Storage::kNone:
      return;
  }
}

ValueRange RangeOf(Storage storage) {
  switch (storage) {
    case Storage::kInt32:
      return kRangeOf<int32_t>;
    case Storage::kUint32:
      return kRangeOf<uint32_t>;
    case Storage::kInt16:
      return kRangeOf<int16_t>;
    case Storage::kUint16:
      return kRangeOf<uint16_t>;
    case Storage::kInt8:
      return kRangeOf<int8_t>;
    case Storage::kUint8:
      return kRangeOf<uint8_t>;
    case Storage::kBool:
      return {0, 1};
    case Storage::kFloat32:
    case Storage::kFloat16:
    case Storage::kNone:
      break;
  }
  return {-kInfinity, kInfinity};
}

}  // namespace nnhal
