// Fourier transforms, and the windows and filters that go with them.
#include <initializer_list>
#include <numbers>

#include "client/import/common/control_flow.h"
#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/math/reductions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// Windows and filters are nearly always constants, so their precision costs nothing.
constexpr OperandType kExact = spec::kTensorFloat64;

Real Count(Emitter& to, const Size& count) { return {to, to.Iota(count, kExact)}; }
Real Scalar(Emitter& to, OperandId x) { return Real(to, to.Reshape(x, {})).As(kExact); }

Size CountFrequencies(Emitter& to, const Size& length) {
  return to.Combine(kAdd, to.Combine(kDiv, length, 2), 1);
}

// The sum of cos(2 pi k n / period) times weight k.
OperandId CosineWindow(NodeLowering& node, std::initializer_list<double> weights) {
  const Real period = Scalar(node, node.Input(0)) - (node.Flag("periodic", true) ? 0 : 1);
  const Real angle = Count(node, node.InputSize(0)) * (2 * std::numbers::pi) / period;
  Real window = angle.Like(*weights.begin());
  for (int k = 1; k < std::ssize(weights); ++k) {
    window = window + (angle * k).Apply(built_in::kCos) * weights.begin()[k];
  }
  return node.Convert(window.id(), node.Type("output_datatype", Float32Tensor({})));
}

Result Blackman(NodeLowering& node) { return CosineWindow(node, {0.42, -0.5, 0.08}); }
Result Hann(NodeLowering& node) { return CosineWindow(node, {0.5, -0.5}); }

Result Hamming(NodeLowering& node) {
  const bool is_old = node.opset() < 29;
  return CosineWindow(node, {node.Float("alpha", is_old ? 25.0F / 46 : 0.54F),
                             -node.Float("beta", is_old ? 21.0F / 46 : 0.46F)});
}

// Each band is a triangle over three neighboring corners. Those are evenly spaced in mels, so the
// frequency plus 700 grows by a fixed factor, and are then rounded down to a bin. As in the
// standard's own test, the last corner is one step short of the upper edge.
Result MelWeightMatrix(NodeLowering& node) {
  constexpr double kBreakHertz = 700;
  const auto input = [&](size_t i) { return Scalar(node, node.Input(i)); };
  const Real lowest = input(3) + kBreakHertz;
  const Real span = (input(4) + kBreakHertz) / lowest;
  const Real bands = Count(node, node.InputSize(0));
  const auto corner = [&](int i) {
    const Real hertz = lowest * Binary(kPow, span, (bands + i) / (input(0) + 2)) - kBreakHertz;
    return (hertz * (input(1) + 1) / input(2)).Apply(kFloor);
  };
  const Real left = corner(0);
  const Real peak = corner(1);
  const Real right = corner(2);
  const Size count = CountFrequencies(node, node.InputSize(1));
  const Real bins(node, node.Reshape(Count(node, count).id(), {count, 1}));
  const Real slopes = Min((bins - left) / (peak - left), (right - bins) / (right - peak));
  return node.Convert(Where(bins == peak, 1, Max(slopes, 0)).id(),
                      node.Type("output_datatype", Float32Tensor({})));
}

// The axis was an attribute before opset 20.
Result Dft(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2));
  const Size given =
      node.HasInput(2) ? node.InputSize(2) : node.Int("axis", node.opset() < 20 ? 1 : -2);
  NNHAL_ASSIGN_OR_RETURN(const ChosenAxis axis, ChooseAxis(node, shape, given));
  const bool inverse = node.Flag("inverse");
  const bool one_sided = node.Flag("onesided");
  Size length = axis.length;
  if (inverse && one_sided) length = node.Combine(kMul, node.Combine(kSub, length, 1), 2);
  if (node.HasInput(1)) length = node.InputSize(1);

  Sizes result = shape;
  for (int i = 0; i < std::ssize(result); ++i) {
    if (!axis.index.known() || axis.index.Is(i)) result[i] = -1;
  }
  result.back() = inverse && one_sided ? 1 : 2;
  const OperandId x = node.Input(0);
  return node.Apply(built_in::kDft,
                    {x, node.Parameter(axis.index), node.Parameter(length), inverse, one_sided},
                    Shaped(node.Info(x), result));
}

// PyTorch's exporter leaves out the last axis of a real signal.
Result Stft(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2, 3));
  Size length = node.HasInput(3) ? node.InputSize(3) : shape[1];
  if (node.HasInput(2)) {
    NNHAL_ASSIGN_OR_RETURN(const Sizes window, node.InputShape(2, 1, 1));
    if (!node.HasInput(3)) length = window[0];
  }
  const Size step = node.InputSize(1);
  const Size room = node.Combine(kSub, shape[1], length);
  const Size frames =
      node.Combine(kAdd, node.Combine(kDiv, room, node.Combine(kMaximum, step, 1)), 1);
  const Real given(node, node.Vector({step}, spec::kI64));
  const Real stride(
      node, importer::Require(node, given.id(), (given > 0).id(), "frame_step must be at least 1"));
  const Real starts(node, node.Reshape(node.Iota(frames, spec::kI64), {frames, 1}));
  const Real places = starts * stride + Real(node, node.Iota(length, spec::kI64));

  OperandId signal = RealInput(node, 0).Widened().id();
  if (shape.size() == 2) signal = node.Reshape(signal, {shape[0], shape[1], 1});
  OperandId framed = node.Gather(signal, 1, places.id());
  if (node.HasInput(2)) {
    const OperandId window =
        importer::RequireShape(node, RealInput(node, 2).Widened().id(), {length}, "the window");
    framed = node.Binary(kMul, framed, importer::WithNewAxis(node, window, 1));
  }
  const bool one_sided = node.Flag("onesided", true);
  const Sizes result = {shape[0], frames, one_sided ? CountFrequencies(node, length) : length, 2};
  const OperandId spectra = node.Apply(
      built_in::kDft, {framed, /*axis=*/2, node.Parameter(length), /*inverse=*/false, one_sided},
      Shaped(node.Info(framed), result));
  return node.Convert(spectra, node.Encoding(node.Input(0)));
}

constexpr OperatorRule kRules[] = {
    {"BlackmanWindow", Blackman, 1, 0, "output_datatype periodic"},
    {"DFT", Dft, 1, 2, "axis inverse onesided"},
    {"HammingWindow", Hamming, 1, 0, "alpha beta output_datatype periodic"},
    {"HannWindow", Hann, 1, 0, "output_datatype periodic"},
    {"MelWeightMatrix", MelWeightMatrix, 5, 0, "output_datatype"},
    {"STFT", Stft, 2, 2, "onesided"},
};

}  // namespace

std::span<const OperatorRule> SignalRules() { return kRules; }

}  // namespace nnhal::onnx
