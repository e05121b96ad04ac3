// Fourier transforms, the parts of their results, and the features of audio.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "client/import/tflite/operators/complex_parts.h"
#include "client/import/tflite/operators/named_options.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/tensors.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;
using std::numbers::pi;

// The last axis of `x` has the parts of its numbers. If they are real, the result is one-sided.
OperandId Transform(Emitter& to, OperandId x, int axis, const Size& length) {
  const OperandInfo info = to.Info(x);
  if (!to.status().ok()) return {};
  const bool is_real = info.dimensions.back() == 1;
  Dimensions shape = info.dimensions;
  shape.end()[axis] = 0;
  shape.back() = 2;
  return to.Apply(built_in::kDft, {x, axis, to.Parameter(length), /*inverse=*/false, is_real},
                  info.WithShape(shape));
}

// Along the last axis.
OperandId TransformReals(Emitter& to, OperandId x, const Size& length) {
  Sizes shape = to.Shape(x);
  shape.emplace_back(1);
  return Transform(to, to.Reshape(x, shape), -2, length);
}

absl::Status TransformImage(NodeLowering& node) {
  const Sizes lengths = node.Elements(node.Input(1));
  if (lengths.size() != 2)
    return InvalidArgument("fft_length needs 2 values, got ", lengths.size());
  const Sizes shape = node.InputShape(0);
  if (shape.size() < 2 || IsComplex(node.InputTensor(0)) || !IsComplex(node.OutputTensor())) {
    return InvalidArgument("it needs a real input of rank 2 or more, and a complex output");
  }
  const OperandId rows = TransformReals(node, node.Input(0), lengths[1]);
  // This is how converters write a transform along one axis.
  const bool is_one_row = lengths[0].Is(1) && shape.end()[-2].Is(1);
  return node.Yield(is_one_row ? rows : Transform(node, rows, -3, lengths[0]));
}

absl::Status RealPart(NodeLowering& node) { return node.Yield(PartsOf(node, 0).real); }
absl::Status ImaginaryPart(NodeLowering& node) { return node.Yield(PartsOf(node, 0).imaginary); }

// The parts' own squares could overflow or vanish, so it squares their ratio.
absl::Status Magnitude(NodeLowering& node) {
  const ComplexParts parts = PartsOf(node, 0);
  const OperandId a = node.Apply(kAbs, {parts.real});
  const OperandId b = node.Apply(kAbs, {parts.imaginary});
  const OperandId greater = node.Binary(kMaximum, a, b);
  using Double = std::numeric_limits<double>;
  using Float = std::numeric_limits<float>;
  const bool is_wide = node.Info(a).type == spec::kTensorFloat64;
  const OperandId divisor = Clamp(node, greater, is_wide ? Double::min() : Float::min(),
                                  is_wide ? Double::max() : Float::max());
  const OperandId ratio = node.Binary(kDiv, node.Binary(kMinimum, a, b), divisor);
  const OperandId sum = WithScalar(node, kAdd, node.Binary(kMul, ratio, ratio), 1);
  return node.Yield(node.Binary(kMul, greater, node.Apply(kSqrt, {sum})));
}

// From [samples, channels] to [channels, frames, frequencies], under a periodic Hann window.
absl::Status Spectrogram(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const auto options, NamedOptions::Read(node.source().custom_options));
  const int32_t window = options.Int(node, "window_size");
  const int32_t stride = options.Int(node, "stride");
  const Sizes shape = node.InputShape(0);
  if (shape.size() != 2 || window < 2 || stride < 1) {
    return InvalidArgument("it needs an input of rank 2, a window_size above 1, and a stride");
  }
  if (!node.Charge(int64_t{window} * sizeof(double))) return node.status();
  std::vector<double> hann(window);
  for (int32_t i = 0; i < window; ++i) hann[i] = 0.5 - 0.5 * std::cos(2 * pi * i / window);

  const Size room = node.Combine(kMaximum, node.Combine(kAdd, shape[0], stride - window), 0);
  const Size count = node.Combine(kDiv, room, stride);
  const OperandId starts =
      node.Reshape(WithScalar(node, kMul, node.Iota(count), stride), {count, 1});
  OperandId x = node.Transpose(node.Input(0), {1, 0});
  x = node.Gather(x, 1, node.Binary(kAdd, starts, node.Iota(window)));
  x = node.Binary(kMul, x, node.Constant(Float32Tensor({window}), hann));
  x = TransformReals(node, x, std::bit_ceil(static_cast<uint32_t>(window)));
  x = node.Apply(kReduceSum,
                 {node.Binary(kMul, x, x), node.Vector({3}), /*keep_dimensions=*/false});
  const bool is_squared = options.Int(node, "magnitude_squared", 0) != 0;
  return node.Yield(is_squared ? x : node.Apply(kSqrt, {x}));
}

constexpr double kMelScale = 1127;
constexpr double kMelKnee = 700;  // In hertz.

// [frequencies, channels]: triangles that are evenly spaced on the mel scale, from `lowest` to
// `highest` hertz. They depend on the sample rate, which is an input.
OperandId MelFilters(NodeLowering& node, const Size& frequencies, int32_t channels, double lowest,
                     double highest) {
  const OperandInfo real = {spec::kTensorFloat64};
  const auto with = [&](OperationType type, OperandId x, double y) {
    return WithScalar(node, type, x, y);
  };
  const OperandId rate = node.Convert(node.Vector({node.SizeInput(1)}), real);
  const OperandId steps = node.Convert(node.Vector({node.Combine(kSub, frequencies, 1)}), real);
  const OperandId step = node.Binary(kDiv, with(kMul, rate, 0.5), steps);
  const OperandId bins = node.Reshape(node.Iota(frequencies, real.type), {frequencies, 1});
  const OperandId hertz = node.Binary(kMul, bins, step);
  const OperandId mels =
      with(kMul, node.Apply(kLog, {with(kAdd, with(kDiv, hertz, kMelKnee), 1)}), kMelScale);

  const double first = kMelScale * std::log1p(lowest / kMelKnee);
  const double spacing = (kMelScale * std::log1p(highest / kMelKnee) - first) / (channels + 1.0);
  const OperandId places = with(kDiv, with(kSub, mels, first + spacing), spacing);
  const OperandId distances =
      node.Apply(kAbs, {node.Binary(kSub, places, node.Iota(channels, real.type))});
  const OperandId heights = with(kMaximum, node.Binary(kSub, node.Scalar(mels, 1), distances), 0);

  // LiteRT leaves out the frequency that is nearest to the lower limit.
  const OperandId start = with(kAdd, node.Binary(kDiv, node.Scalar(step, lowest), step), 0.5);
  const OperandId filters =
      node.Select(node.Binary(kGreater, bins, start), heights, node.Scalar(heights, 0));
  return node.Convert(filters, Float32Tensor({}));
}

// [channels, coefficients], of the DCT-II.
OperandId CosineTransform(Emitter& to, int64_t channels, int64_t coefficients) {
  const int64_t count = std::min(channels * coefficients, kMaxOperandBytes);
  if (!to.Charge(count * sizeof(double))) return {};
  const auto n = static_cast<double>(channels);
  std::vector<double> values;
  for (int32_t j = 0; j < channels; ++j) {
    for (int32_t k = 0; k < coefficients; ++k) {
      values.push_back(std::sqrt(2 / n) * std::cos(pi / n * k * (j + 0.5)));
    }
  }
  return to.Constant(Float32Tensor({channels, coefficients}), values);
}

// Mel-frequency cepstral coefficients, from a spectrogram of squared magnitudes.
absl::Status Cepstrum(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const auto options, NamedOptions::Read(node.source().custom_options));
  // LiteRT reads the limits as integers.
  const double lowest = std::trunc(options.Real(node, "lower_frequency_limit"));
  const double highest = std::trunc(options.Real(node, "upper_frequency_limit"));
  const int32_t channels = options.Int(node, "filterbank_channel_count");
  const int32_t coefficients = options.Int(node, "dct_coefficient_count");
  const Sizes shape = node.InputShape(0);
  if (shape.size() != 3) return InvalidArgument("the input must have rank 3");
  if (lowest < 0 || highest <= lowest || coefficients < 1 || channels < coefficients) {
    return InvalidArgument("it needs rising limits, and no fewer channels than coefficients");
  }
  const auto product = [&](OperandId a, OperandId b) {
    return node.Apply(built_in::General(kBatchMatmul), {a, b, false, false});
  };
  constexpr double kLeastEnergy = 1e-12;
  OperandId x = node.Apply(kSqrt, {node.Input(0)});
  x = product(x, MelFilters(node, shape[2], channels, lowest, highest));
  x = node.Apply(kLog, {WithScalar(node, kMaximum, x, kLeastEnergy)});
  return node.Yield(product(x, CosineTransform(node, channels, coefficients)));
}

constexpr OperatorRule kRules[] = {
    {"AudioSpectrogram", built_in::kDft, Spectrogram},
    {"COMPLEX_ABS", kSqrt, Magnitude},
    {"IMAG", kSlice, ImaginaryPart},
    {"Mfcc", kBatchMatmul, Cepstrum, 2},
    {"REAL", kSlice, RealPart},
    {"RFFT2D", built_in::kDft, TransformImage, 2},
};

}  // namespace

std::span<const OperatorRule> SignalOperators() { return kRules; }

}  // namespace nnhal::tflite
