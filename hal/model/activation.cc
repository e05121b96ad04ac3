#include "hal/model/activation.h"

namespace nnhal {

ValueRange RealRange(Activation activation) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (activation) {
    case Activation::kRelu:
      return {0, kInfinity};
    case Activation::kRelu1:
      return {-1, 1};
    case Activation::kRelu6:
      return {0, 6};
    case Activation::kNone:
      break;
  }
  return {-kInfinity, kInfinity};
}

ValueRange StoredRange(Activation activation, const OperandInfo& output) {
  const ValueRange real = RealRange(activation);
  const ValueRange storable = RangeOf(StorageOf(output.type));
  const auto stored = [&](double value) {
    if (IsQuantized(output.type)) value = std::round(value / output.scale) + output.zero_point;
    return std::clamp(value, storable.lowest, storable.highest);
  };
  return {stored(real.lowest), stored(real.highest)};
}

}  // namespace nnhal
