#include "tests/vts/harness/compressed_weights.h"

#include <utility>

#include "hal/model/elements.h"

namespace nnhal::vts {

Value RandomCompressedWeights(Random& random, int64_t depth, int64_t columns, bool is_transposed) {
  using enum OperandType;
  OperandInfo info = {
      random.Pick({kTensorFloat16, kTensorBfloat16, kTensorInt8, kTensorInt8, kTensorUint8,
                   kTensorInt4, kTensorInt4, kTensorUint4, kTensorInt2, kTensorUint2}),
      is_transposed ? Dimensions{columns, depth} : Dimensions{depth, columns}};
  Numbers stored(depth * columns);
  const ElementType element = ElementTypeOf(info.type);
  if (IsFloat(element)) {
    for (double& number : stored) number = random.Real(-1, 1);
    return Value(info, stored).Constant();
  }

  const ValueRange range = RangeOf(element);
  const auto any_stored = [&] {
    return static_cast<int32_t>(
        random.Int(static_cast<int64_t>(range.lowest), static_cast<int64_t>(range.highest)));
  };
  const bool has_half_scales = random.Chance();
  const auto any_scale = [&] {
    // Some are below the least normal float16.
    const double scale =
        random.Real(0.2, 1) / (range.highest - range.lowest) * (random.Chance(0.05) ? 1e-3 : 1);
    return static_cast<float>(has_half_scales ? HalfToDouble(DoubleToHalf(scale)) : scale);
  };
  const bool has_zero_points = random.Chance();
  for (double& number : stored) number = any_stored();
  if (random.Chance(0.2)) {
    info.scale = any_scale();
    info.zero_point = has_zero_points ? any_stored() : 0;
    return Value(info, stored).Constant();
  }

  ChannelQuantization channels = {.block_size = random.Pick({0, 0, 0, 1, 5, 16, 32, 32, 200})};
  channels.axis = is_transposed == (channels.block_size > 0) ? 1 : 0;
  const int64_t blocks = channels.block_size > 0 ? DivideRoundingUp(depth, channels.block_size) : 1;
  for (int64_t i = 0; i < columns * blocks; ++i) {
    channels.scales.push_back(any_scale());
    if (has_zero_points) channels.zero_points.push_back(any_stored());
  }
  info.extra_params = std::move(channels);
  return Value(info, stored).Constant();
}

}  // namespace nnhal::vts
