// The operators that sample an image where a tensor says, and the one that makes such a tensor.
#include <algorithm>
#include <string_view>

#include "client/import/onnx/operators/images/layers.h"
#include "client/import/onnx/operators/images/sampling.h"
#include "client/import/onnx/operators/images/window.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// Entry `index` along `axis`, which the result lacks.
Real Pick(Real x, int axis, int64_t index) {
  Emitter& to = x.to();
  return {to, to.Gather(x.id(), axis, to.IntegerConstant(Int32Tensor({}), {index}))};
}

// The image goes on in mirrors, which stand at the centers of its outer pixels or at their edges.
Real Reflected(Real positions, Real length, bool at_centers) {
  const Real period = at_centers ? Max(2 * length - 2, 1) : 2 * length;
  const Real phase = Binary(built_in::kFloorMod, positions, period);
  return Min(phase, (at_centers ? period : period - 1) - phase);
}

Result GridSample(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 1));
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 3));
  const int rank = static_cast<int>(shape.size());
  const int axes = rank - kFirstSpatialAxis;
  NNHAL_ASSIGN_OR_RETURN(Sizes points, node.InputShape(1, rank, rank));
  const std::string_view mode =
      node.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string_view padding = node.Choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns_corners = node.Flag("align_corners");
  Filter filter;
  if (mode.ends_with("cubic")) filter.cubic_coefficient = -0.75;

  points.front() = shape[0];
  points.back() = axes;
  const Real grid = Real(node, RequireShape(node, node.Input(1), points, "grid")).Widened();
  std::vector<Taps> taps;
  taps.reserve(axes);
  for (int i = 0; i < axes; ++i) {
    const Real length = RealOf(node, shape[kFirstSpatialAxis + i], grid.type());
    const Real share = Pick(grid, rank - 1, axes - 1 - i) + 1;
    const Real at = aligns_corners ? share / 2 * (length - 1) : (share * length - 1) / 2;
    Taps& along = taps.emplace_back(
        mode == "nearest" ? Taps{{node, WithNewAxis(node, at.Apply(built_in::kRound).id(), 0)}}
                          : TapsAround(at, filter));
    if (padding == "zeros") along.positions = along.positions + 1;
    if (padding == "reflection")
      along.positions = Reflected(along.positions, length, aligns_corners);
  }
  const Real input = RealInput(node, 0);
  const Real image = mode == "nearest" ? input : input.AsFloats();
  const Real samples = Sample(padding == "zeros" ? WithZeroBorder(image) : image,
                              Steps(node, shape[0], spec::kI32, rank - 1).id(), taps);
  return MoveAxis(node, samples.As(input.type()).id(), rank - 1, 1);
}

Result AffineGrid(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const Sizes given, node.InputShape(0, 3, 3));
  NNHAL_ASSIGN_OR_RETURN(const Sizes size, node.InputSizes(1));
  if (size.size() != 4 && size.size() != 5) {
    return InvalidArgument("size needs 4 or 5 values, got ", size.size());
  }
  const int axes = static_cast<int>(size.size()) - kFirstSpatialAxis;
  const Real input = RealInput(node, 0);
  const Sizes shape = Joined(Joined({given[0]}, Sizes(axes, 1)), {axes, axes + 1});
  const Real theta = Real(node, node.Reshape(input.id(), shape)).Widened();
  const auto column = [&](int i) { return Pick(theta, axes + 2, i); };
  Real grid = column(axes);
  for (int i = 0; i < axes; ++i) {  // The first column is for the last axis.
    const Size& count = size[size.size() - 1 - i];
    const Real steps = Steps(node, count, theta.type(), i + 2);
    const Real length = RealOf(node, count, theta.type());
    const Real share =
        node.Flag("align_corners") ? 2 * steps / Max(length - 1, 1) : (2 * steps + 1) / length;
    grid = grid + column(i) * (share - 1);
  }
  return grid.As(input.type()).id();
}

// Where the taps of the windows lie along spatial axis `i`, before they are moved. It broadcasts to
// [the window's axes, the output's spatial axes].
Real RestingPlaces(Emitter& to, const Slides& slides, size_t i, const Size& length,
                   OperandType type) {
  const PaddedSlide& slide = slides[i];
  const Size padded = slide.Padded(to, length);
  Sizes shape(2 * slides.size(), 1);
  shape[i] = slide.size;
  shape[slides.size() + i] = slide.Count(to, padded);
  const Real places(to, to.Reshape(to.Transpose(slide.Positions(to, padded), {1, 0}), shape));
  return places.As(type) - RealOf(to, slide.before, type);
}

// It samples each tap of each window, and multiplies those rows by the weights.
Result DeformConv(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 3));
  const int rank = static_cast<int>(shape.size());
  NNHAL_ASSIGN_OR_RETURN(const Sizes weights, node.InputShape(1, rank, rank));
  NNHAL_ASSIGN_OR_RETURN(const Sizes kernel, ReadKernelShapeOf(node, weights));
  NNHAL_ASSIGN_OR_RETURN(const Slides slides, ReadSlides(node, kernel));
  const int64_t groups = node.Int("group", 1);
  const int64_t offset_groups = node.Int("offset_group", 1);
  if (std::min(groups, offset_groups) < 1) {
    return InvalidArgument("group and offset_group must be at least 1");
  }
  const int axes = static_cast<int>(slides.size());
  const Sizes pixels = SpatialSizes(shape);
  Sizes output = pixels;
  for (int i = 0; i < axes; ++i)
    output[i] = slides[i].Count(node, slides[i].Padded(node, pixels[i]));
  const auto input = [&](size_t i, const Sizes& sizes) {
    return Real(node, node.Reshape(node.Input(i), sizes)).Widened();
  };

  // Each group of offsets moves its own channels, which thus count as an image of their own.
  const Size images = Length(node, shape[0]) * offset_groups;
  const Size channels = Length(node, shape[1]) / offset_groups;
  const Real image = input(0, Joined({images, channels}, pixels));
  const Sizes windows = Joined({images}, kernel);
  const Real offsets = input(2, Joined(Joined(windows, {axes}), output));
  std::vector<Taps> taps;
  taps.reserve(axes);
  for (int i = 0; i < axes; ++i) {
    const Real at =
        Pick(offsets, axes + 1, i) + RestingPlaces(node, slides, i, pixels[i], offsets.type());
    Taps& along = taps.emplace_back(TapsAround(at, {}));
    along.positions = along.positions + 1;
  }
  Real samples =
      Sample(WithZeroBorder(image), Steps(node, images, spec::kI32, 2 * axes + 1).id(), taps);
  if (node.HasInput(4)) samples = samples * input(4, Joined(Joined(windows, output), {1}));

  const Size tap_count = node.Product(kernel, 0, axes);
  const Size pixel_count = node.Product(output, 0, axes);
  OperandId rows =
      node.Reshape(samples.id(), {shape[0], offset_groups, tap_count, pixel_count, channels});
  rows = node.Reshape(node.Transpose(rows, {0, 3, 1, 4, 2}),
                      {Length(node, shape[0]) * pixel_count, Length(node, shape[1]) * tap_count});
  Layer layer = {rows, input(1, {weights[0], Length(node, weights[1]) * tap_count}).id()};
  if (node.HasInput(3)) layer.bias = RealInput(node, 3).Widened().id();
  const OperandId result = node.Reshape(MultiplyGroups(node, layer, groups),
                                        Joined(Joined({shape[0]}, output), {weights[0]}));
  return node.Convert(MoveAxis(node, result, rank - 1, 1), node.Encoding(node.Input(0)));
}

constexpr OperatorRule kRules[] = {
    {"AffineGrid", AffineGrid, 2, 0, "align_corners"},
    {"DeformConv", DeformConv, 3, 2, "dilations group kernel_shape offset_group pads strides"},
    {"GridSample", GridSample, 2, 0, "align_corners mode padding_mode"},
};

}  // namespace

std::span<const OperatorRule> GridRules() { return kRules; }

}  // namespace nnhal::onnx
