#include "client/import/onnx/operators/images/resized_axes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>

namespace nnhal::onnx {
namespace {

using enum OperationType;
using ResizedAxes = std::vector<ResizedAxis>;

std::optional<double> ValueOf(Real x) {
  const std::optional<std::vector<double>> values = x.to().Values(x.id());
  return values && values->size() == 1 ? std::optional(values->front()) : std::nullopt;
}

Real Entry(Emitter& to, OperandId list, int64_t i) {
  return Real(to, to.Slice(list, 0, i, 1)).As(spec::kF32);
}

absl::Status ReadScales(NodeLowering& node, OperandId given, ResizedAxes& axes) {
  const OperandId scales = RequireShape(node, given, {std::ssize(axes)}, "scales");
  for (int64_t i = 0; ResizedAxis& axis : axes) {
    const Real scale = Entry(node, scales, i++);
    const std::optional<double> known = ValueOf(scale);
    if (known && !(*known > 0 &&
                   *known <= kMaxDimension)) {  // NOLINT(readability-simplify-boolean-expr): NaN.
      return InvalidArgument("a scale must be above 0 and at most ", kMaxDimension, ", got ",
                             *known);
    }
    if (known && *known == std::floor(*known)) {
      axis.whole_scale = static_cast<int64_t>(*known);
      axis.after = Length(node, axis.before) * *axis.whole_scale;
      continue;
    }
    const Real length = RealOf(node, axis.before, spec::kF32) * scale;
    axis.after = SizeOf(length);
    const std::optional<double> exact = ValueOf(length);
    if (!exact || *exact != std::floor(*exact)) axis.scale = scale;
  }
  return absl::OkStatus();
}

absl::Status ReadSizes(NodeLowering& node, ResizedAxes& axes) {
  const OperandId list = RequireShape(node, node.Input(3), {std::ssize(axes)}, "sizes");
  const Sizes sizes = node.Elements(list);
  NNHAL_RETURN_IF_ERROR(node.status());
  const std::string_view policy =
      node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::optional<Real> common;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = sizes[i].value.value_or(0);
    if (size < 0 || size > kMaxDimension) {
      return InvalidArgument("a size must be 0 to ", kMaxDimension, ", got ", size);
    }
    axes[i].after = sizes[i];
    if (policy == "stretch") continue;
    const Real scale =
        RealOf(node, sizes[i], spec::kF32) / RealOf(node, axes[i].before, spec::kF32);
    common = common ? Binary(policy == "not_larger" ? kMinimum : kMaximum, *common, scale) : scale;
  }
  for (ResizedAxis& axis : axes) {
    if (common) {
      axis.scale = common;
      axis.after = SizeOf(RealOf(node, axis.before, spec::kF32) * *common + 0.5);
    } else if (axis.after == axis.before) {
      axis.whole_scale = 1;
    } else if (const int64_t before = axis.before.value.value_or(0),
               after = axis.after.value.value_or(0);
               before > 0 && after > 0 && after % before == 0) {
      axis.whole_scale = after / before;
    }
  }
  return absl::OkStatus();
}

absl::Status ReadScalesOrSizes(NodeLowering& node, ResizedAxes& axes) {
  if (node.Has("scales")) {
    const std::vector<float> scales = node.Floats("scales");
    return ReadScales(
        node, node.Constant(Float32Tensor({std::ssize(scales)}), {scales.begin(), scales.end()}),
        axes);
  }
  if (HasOnlyScales(node)) return ReadScales(node, node.Input(1), axes);
  // Before opset 13, an empty tensor stands for an input that is left out.
  const auto has = [&](size_t i) { return node.HasInput(i) && !node.IsEmpty(node.Input(i)); };
  if (has(3) && !(has(2) && IsFullyKnown(node.Info(node.Input(2))))) return ReadSizes(node, axes);
  if (has(2) == has(3)) return InvalidArgument("it needs either scales or sizes");
  return ReadScales(node, node.Input(2), axes);
}

void ReadCrops(NodeLowering& node, ResizedAxes& axes) {
  const int64_t count = std::ssize(axes);
  const OperandId roi = RequireShape(node, node.Input(1), {2 * count}, "roi");
  for (int64_t i = 0; i < count; ++i) {
    axes[i].crop = {Entry(node, roi, i), Entry(node, roi, count + i)};
  }
}

bool Stays(const ResizedAxis& axis) {
  return axis.whole_scale == 1 &&
         (!axis.crop || (ValueOf(axis.crop->start) == 0 && ValueOf(axis.crop->end) == 1));
}

}  // namespace

absl::StatusOr<ResizedAxes> ReadResizedAxes(NodeLowering& node, bool crops, OperandId& x) {
  NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputShape(0));
  const int rank = static_cast<int>(shape.size());
  Dimensions all(rank);
  std::iota(all.begin(), all.end(), 0);
  NNHAL_ASSIGN_OR_RETURN(const Dimensions chosen, NodeLowering::Axes(node.Ints("axes", all), rank));
  ResizedAxes axes;
  axes.reserve(chosen.size());
  for (const int64_t axis : chosen) axes.push_back({static_cast<int>(axis), shape[axis]});
  NNHAL_RETURN_IF_ERROR(ReadScalesOrSizes(node, axes));
  if (crops) ReadCrops(node, axes);
  NNHAL_RETURN_IF_ERROR(node.status());
  const bool keeps_some = std::erase_if(axes, Stays) > 0;
  std::ranges::sort(axes, {}, &ResizedAxis::axis);

  // Exporters keep an image's channels, and often take its batch size from another tensor's shape.
  // A run checks that it is the same.
  if (keeps_some && rank > kFirstSpatialAxis && !crops && !axes.empty()) {
    const ResizedAxis& batches = axes[0];
    if (batches.axis == 0 && !batches.scale && !batches.whole_scale && !batches.before.known() &&
        !batches.after.known() && node.IsNonNegative(batches.after)) {
      shape[0] = batches.after;
      x = RequireShape(node, x, shape, "the input");
      axes.erase(axes.begin());
    }
  }
  return axes;
}

}  // namespace nnhal::onnx
