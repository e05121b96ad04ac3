#include "hal/model/elements.h"

#include <bit>
#include <cfloat>

namespace nnhal {
namespace {

constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7c00;
constexpr uint16_t kHalfNan = 0x7e00;
constexpr int kHalfFractionBits = 10;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr uint16_t kBfloat16Nan = 0x7fc0;
constexpr int kBfloat16FractionBits = 7;

int64_t LoadPacked(ElementType type, const std::byte* data, int64_t index) {
  const int bits = BitWidth(type);
  const int64_t field =
      LoadAs<uint8_t>(data, index * bits / 8) >> (index * bits % 8) & ((1 << bits) - 1);
  return IsSignedInteger(type) && field >> (bits - 1) != 0 ? field - (1 << bits) : field;
}

void StorePacked(ElementType type, std::byte* data, int64_t index, int64_t value) {
  const int bits = BitWidth(type);
  const auto shift = static_cast<int>(index * bits % 8);
  const std::byte mask = static_cast<std::byte>((1 << bits) - 1) << shift;
  std::byte& target = data[index * bits / 8];
  target = (target & ~mask) | (static_cast<std::byte>(value) << shift & mask);
}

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
  if (magnitude < 0x1p-14) return sign | static_cast<int>(std::nearbyint(magnitude * 0x1p24));
  // Rounds to even on the bits. A carry out of the fraction raises the exponent, as it should.
  constexpr int kDropped = DBL_MANT_DIG - 1 - kHalfFractionBits;
  const uint64_t bits = std::bit_cast<uint64_t>(magnitude) - std::bit_cast<uint64_t>(0x1p-15);
  return sign | (bits + (uint64_t{1} << (kDropped - 1)) - 1 + (bits >> kDropped & 1)) >> kDropped;
}

double Bfloat16ToDouble(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t DoubleToBfloat16(double value) {
  if (std::isnan(value)) return kBfloat16Nan;
  if (std::isfinite(value) && value != 0) {  // Going through a float first would round twice.
    const int unit = std::max(std::ilogb(value), FLT_MIN_EXP - 1) - kBfloat16FractionBits;
    value = std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
  }
  return std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16;
}

int64_t LoadInteger(ElementType type, const std::byte* data, int64_t index) {
  switch (type) {
    case ElementType::kBool:
      return LoadAs<uint8_t>(data, index) != 0 ? 1 : 0;
    case ElementType::kInt8:
      return LoadAs<int8_t>(data, index);
    case ElementType::kUint8:
      return LoadAs<uint8_t>(data, index);
    case ElementType::kInt16:
      return LoadAs<int16_t>(data, index);
    case ElementType::kUint16:
      return LoadAs<uint16_t>(data, index);
    case ElementType::kInt32:
      return LoadAs<int32_t>(data, index);
    case ElementType::kUint32:
      return LoadAs<uint32_t>(data, index);
    case ElementType::kInt64:
    case ElementType::kUint64:
      return LoadAs<int64_t>(data, index);
    default:
      return IsPacked(type) ? LoadPacked(type, data, index) : 0;
  }
}

void StoreInteger(ElementType type, std::byte* data, int64_t index, int64_t value) {
  if (type == ElementType::kBool) value = value != 0 ? 1 : 0;
  switch (BitWidth(type)) {
    case 8:
      return StoreAs(data, index, static_cast<uint8_t>(value));
    case 16:
      return StoreAs(data, index, static_cast<uint16_t>(value));
    case 32:
      return StoreAs(data, index, static_cast<uint32_t>(value));
    case 64:
      return StoreAs(data, index, value);
    default:
      if (IsPacked(type)) StorePacked(type, data, index, value);
  }
}

void StoreElement(ElementType type, std::byte* data, int64_t index, double value) {
  switch (type) {
    case ElementType::kFloat32:
      return StoreAs(data, index, static_cast<float>(value));
    case ElementType::kFloat16:
      return StoreAs(data, index, DoubleToHalf(value));
    case ElementType::kBfloat16:
      return StoreAs(data, index, DoubleToBfloat16(value));
    case ElementType::kFloat64:
      return StoreAs(data, index, value);
    case ElementType::kInt64:
      return StoreAs(data, index, RoundAndSaturate<int64_t>(value));
    case ElementType::kUint64:
      return StoreAs(data, index, RoundAndSaturate<uint64_t>(value));
    case ElementType::kBool:
      return StoreAs<uint8_t>(data, index, value != 0 ? 1 : 0);
    default:
      const ValueRange range = RangeOf(type);
      StoreInteger(type, data, index,
                   RoundAndSaturate<int64_t>(std::clamp(value, range.lowest, range.highest)));
  }
}

ValueRange RangeOf(ElementType type) {
  if (type == ElementType::kBool) return {0, 1};
  if (!IsInteger(type)) return {-kInfinity, kInfinity};
  const auto half = static_cast<double>(uint64_t{1} << (BitWidth(type) - 1));
  return IsSignedInteger(type) ? ValueRange{-half, half - 1} : ValueRange{0, 2 * half - 1};
}

}  // namespace nnhal
