// Resize and Upsample. They become NNAPI's operation where that gives the same result. Otherwise
// they work along one axis after another, with a table of pixels and weights for each.
#include <algorithm>
#include <ranges>
#include <string_view>

#include "client/import/onnx/operators/images/resized_axes.h"
#include "client/import/onnx/operators/math/reductions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

struct Method {
  std::string_view mode;
  std::string_view transformation;
  std::string_view rounding;  // Empty before opset 11, where it depends on the scale.
  bool antialias = false;
  bool exclude_outside = false;
  double cubic_coefficient = 0;

  bool has_half_pixels() const {
    return transformation == "half_pixel" || transformation == "half_pixel_symmetric" ||
           transformation == "pytorch_half_pixel";
  }
};

Method ReadMethod(NodeLowering& node) {
  const std::string_view mode = node.Choice("mode", {"nearest", "linear", "cubic"});
  if (HasOnlyScales(node)) return {mode, "asymmetric"};
  return {mode,
          node.Choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
          node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
          node.Flag("antialias"),
          node.Flag("exclude_outside"),
          node.Float("cubic_coeff_a", -0.75F)};
}

// NNAPI computes positions with other roundings, so the nearest pixel is sure to be the same only
// where each is just repeated.
bool SuitsNnapi(const Method& method, const ResizedAxis& axis) {
  if (axis.crop || axis.before.Is(0) || axis.after.Is(0)) return false;
  if (method.mode == "nearest") {
    const bool repeats = method.has_half_pixels()
                             ? method.rounding.starts_with("round")
                             : method.transformation != "align_corners" &&
                                   (method.rounding == "floor" || method.rounding.empty());
    return repeats && axis.whole_scale;
  }
  const bool grows =
      axis.whole_scale || (axis.before.value && axis.after.value > axis.before.value);
  return method.mode == "linear" && (grows || !method.antialias) &&
         method.transformation != "tf_half_pixel_for_nn" &&
         (!axis.scale || method.transformation == "align_corners");
}

// The axis of the height, if the axes are among the spatial ones of an image in either layout.
std::optional<int> HeightAxis(int rank, const std::vector<ResizedAxis>& axes) {
  if ((rank == 3 || rank == 4) && axes.front().axis >= kFirstSpatialAxis) return kFirstSpatialAxis;
  if (rank == 4 && axes.front().axis == 1 && axes.back().axis <= 2) return 1;
  return std::nullopt;
}

OperandId ApplyResize(Emitter& to, OperandId x, const Method& method,
                      const std::vector<ResizedAxis>& axes, int height) {
  Sizes shape = to.Shape(x);
  if (!to.status().ok()) return {};
  for (const ResizedAxis& axis : axes) {
    shape[axis.axis] = axis.after;
    // In this mode a result of one pixel is the first.
    if (method.transformation == "pytorch_half_pixel" && !axis.whole_scale &&
        to.BoundsOf(axis.after).least < 2) {
      x = to.Slice(x, axis.axis, 0, to.Choose(kEqual, axis.after, 1, 1, axis.before));
    }
  }
  const bool is_line = shape.size() == 3;
  if (is_line) {
    x = AddHeight(to, x);
    shape.insert(shape.begin() + height, 1);
  }
  const bool is_nearest = method.mode == "nearest";
  Emitter::Inputs inputs = {x, to.Parameter(shape[height + 1]), to.Parameter(shape[height]),
                            /*use_nchw=*/height == kFirstSpatialAxis};
  inputs.insert(inputs.end(), {/*align_corners=*/method.transformation == "align_corners",
                               /*half_pixel_centers=*/is_nearest || method.has_half_pixels()});
  x = to.Apply(is_nearest ? kResizeNearestNeighbor : kResizeBilinear, inputs,
               Shaped(to.Encoding(x), shape));
  return is_line ? DropHeight(to, x) : x;
}

// An axis, with its sizes and its scale in float32.
struct Stretch {
  Stretch(Emitter& to, const ResizedAxis& axis)
      : before(RealOf(to, axis.before, spec::kF32)),
        after(RealOf(to, axis.after, spec::kF32)),
        scale(axis.scale ? *axis.scale : after / before) {}

  Real before;
  Real after;
  Real scale;
};

// Where each pixel of the result lies in the input.
Real Coordinates(std::string_view transformation, const ResizedAxis& axis, const Stretch& stretch) {
  const auto& [before, after, scale] = stretch;
  const Real x = Steps(scale.to(), axis.after, spec::kF32);
  if (axis.crop) {
    const auto& [start, end] = *axis.crop;
    const Real last = before - 1;
    return Where(after > 1, start * last + x * (end - start) * last / (after - 1),
                 0.5 * (start + end) * last);
  }
  if (transformation == "asymmetric") return x / scale;
  if (transformation == "align_corners") return x * (before - 1) / Max(after - 1, 1);
  const Real from_edge = (x + 0.5) / scale;
  if (transformation == "tf_half_pixel_for_nn") return from_edge;
  if (transformation == "pytorch_half_pixel") return Where(after > 1, from_edge - 0.5, 0);
  if (transformation == "half_pixel") return from_edge - 0.5;
  return before / 2 * (1 - after / (scale * before)) + from_edge - 0.5;
}

Real Nearest(Real x, std::string_view rounding, Real scale) {
  if (rounding == "round_prefer_floor") return Ceil(x - 0.5);
  if (rounding == "round_prefer_ceil") return Floor(x + 0.5);
  if (rounding == "floor") return Floor(x);
  return rounding == "ceil" ? Ceil(x) : Where(scale < 1, Ceil(x), Floor(x));
}

// `x` with `count` more axes of size 1 at its end.
Real Trailed(Real x, int count) {
  return {x.to(), x.to().Reshape(x.id(), Joined(x.to().Shape(x.id()), Sizes(count, 1)))};
}

Real Interpolate(Real x, const Method& method, const ResizedAxis& axis, const Stretch& stretch,
                 Real coordinates, int later_axes) {
  Emitter& to = x.to();
  Filter filter;
  if (method.mode == "cubic") filter.cubic_coefficient = method.cubic_coefficient;
  if (method.antialias) filter.narrowing = Where(stretch.after > 0, Min(stretch.scale, 1), 1);
  const Taps taps = TapsAround(coordinates, filter);
  Real weights = *taps.weights;
  if (method.exclude_outside) {
    weights = Where(taps.positions < 0, 0, Where(taps.positions < stretch.before, weights, 0));
  }
  if (method.antialias || method.exclude_outside) {
    weights = weights / Real(to, Reduce(to, kReduceSum, weights.id(), {0}, /*keep_dims=*/true));
  }
  weights = Trailed(weights.As(x.type()), later_axes);
  Real pixels(to, to.Gather(x.id(), axis.axis, PixelsAt(taps.positions, axis.before)));
  // A run may leave this axis as it is, and an infinity must then not spoil its neighbors.
  if (!axis.whole_scale && !to.IsConstant(stretch.scale.id()))
    pixels = Where(weights == 0, 0, pixels);
  return {to, Reduce(to, kReduceSum, (pixels * weights).id(), {axis.axis}, /*keep_dims=*/false)};
}

OperandId ResizeEachAxis(NodeLowering& node, Real input, const Method& method,
                         const std::vector<ResizedAxis>& axes) {
  const int rank = node.Rank(input.id());
  const bool is_nearest = method.mode == "nearest";
  Real x = is_nearest ? input : input.AsFloats();
  std::vector<Real> outside;
  for (const ResizedAxis& axis : std::views::reverse(axes)) {
    if (!node.status().ok()) return {};
    const Stretch stretch(node, axis);
    const Real coordinates = Coordinates(method.transformation, axis, stretch);
    const int later_axes = rank - 1 - axis.axis;
    if (is_nearest) {
      const Real positions = Nearest(coordinates, method.rounding, stretch.scale);
      x = {node, node.Gather(x.id(), axis.axis, PixelsAt(positions, axis.before))};
    } else {
      x = Interpolate(x, method, axis, stretch, coordinates, later_axes);
    }
    if (axis.crop) {
      const Real inside = Max(Min(coordinates, stretch.before - 1), 0);
      outside.push_back(Trailed(coordinates != inside, later_axes));
    }
  }
  for (const Real mask : outside) x = Where(mask, node.Float("extrapolation_value", 0), x);
  if (!is_nearest && !input.is_float()) x = x.Apply(built_in::kRound);
  return x.As(input.type()).id();
}

Result Resize(NodeLowering& node) {
  const Method method = ReadMethod(node);
  OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(
      const std::vector<ResizedAxis> axes,
      ReadResizedAxes(node, /*crops=*/method.transformation == "tf_crop_and_resize", x));
  if (axes.empty()) return x;
  const OperandInfo info = node.Info(x);
  const bool has_its_type = info.type == spec::kF32 || info.type == spec::kF16 ||
                            info.type == spec::kTensorUint8 || info.type == spec::kTensorInt8;
  const std::optional<int> height = HeightAxis(info.rank(), axes);
  const auto suits = [&](const ResizedAxis& axis) { return SuitsNnapi(method, axis); };
  if (has_its_type && height && std::ranges::all_of(axes, suits)) {
    return ApplyResize(node, x, method, axes, *height);
  }
  return ResizeEachAxis(node, {node, x}, method, axes);
}

constexpr OperatorRule kRules[] = {
    {"Resize", Resize, 1, 3,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", Resize, 1, 1, "mode scales"},
};

}  // namespace

std::span<const OperatorRule> ResizingRules() { return kRules; }

}  // namespace nnhal::onnx
