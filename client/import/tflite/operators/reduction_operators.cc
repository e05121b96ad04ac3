#include <algorithm>
#include <limits>

#include "client/import/tflite/operators/operators.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/general/window.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// The axes of a reduction, as a vector. Nothing if no axis is reduced.
std::optional<OperandId> ReducedAxes(NodeLowering& node) {
  const OperandId axes = node.Input(1);
  if (node.IsEmpty(axes) || node.HasRankZero(node.Input(0))) return std::nullopt;
  return node.Reshape(axes, {-1});
}

// The output, with as much of its shape as is known before the run.
OperandInfo ReducedOutput(NodeLowering& node, OperandId axes, bool keeps_axes) {
  const Dimensions input = node.Info(node.Input(0)).dimensions;
  const int64_t rank = std::ssize(input);
  const std::optional<std::vector<int64_t>> listed = node.Integers(axes);
  if (rank == 0 || !listed) {
    const int64_t count = node.Info(axes).element_count();
    if (count == 1 && rank > 1 && !keeps_axes) {
      return node.OutputInfo().WithShape(Dimensions(rank - 1, 0));
    }
    if (keeps_axes || (count > 0 && count < rank)) return node.OutputInfo();
    return rank == 1 && count > 0 ? Shaped(node.OutputInfo(), {}) : node.OutputInfoOrScalar();
  }
  Dimensions shape;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool is_reduced =
        std::ranges::count(*listed, axis) + std::ranges::count(*listed, axis - rank) > 0;
    if (!is_reduced || keeps_axes) shape.push_back(is_reduced ? 1 : input[axis]);
  }
  return node.OutputInfo().WithDeclaredShape({shape, shape.empty()});
}

// The first two of `inputs` are the data and the axes, or the only axis.
OperandId ApplyReduction(NodeLowering& node, OperationType type, Emitter::Inputs inputs,
                         OperandId axes, bool keeps_axes) {
  const OperandInfo output = ReducedOutput(node, axes, keeps_axes);
  std::optional<std::vector<int64_t>> listed = node.Integers(axes);
  if (output.shape().has_rank() || keeps_axes || !listed) return node.Apply(type, inputs, output);
  for (int64_t& axis : *listed) axis += axis >= 0 && axis < kMaxRank ? 1 : 0;
  inputs[0] = node.Apply(kExpandDims, {node.Input(0), 0});
  inputs[1] = std::holds_alternative<OperandId>(inputs[1].value)
                  ? node.Vector({listed->begin(), listed->end()})
                  : node.Parameter(listed->front());
  return FirstItem(node, node.Apply(type, inputs, output));
}

// Whether it reduces floats, and a run may find none along the axes.
bool MayReduceNoFloats(NodeLowering& node, OperandId axes) {
  const OperandInfo input = node.Info(node.Input(0));
  if (input.type != spec::kF32 || input.rank() == 0) return false;
  const std::optional<std::vector<int64_t>> listed = node.Integers(axes);
  if (!listed) return input.element_count() == 0;
  return std::ranges::any_of(*listed, [&](int64_t axis) {
    if (axis < 0) axis += input.rank();
    return axis >= 0 && axis < input.rank() && input.dimensions[axis] == 0;
  });
}

absl::Status Reduce(NodeLowering& node) {
  const bool keeps_axes = node.options().keep_dimensions;
  const std::optional<OperandId> axes = ReducedAxes(node);
  const OperandId x = node.Input(0);
  if (!axes) return node.Yield(x);
  OperationType type = node.counterpart();
  Emitter::Inputs inputs = {x, *axes, keeps_axes};
  if (node.Info(x).type == spec::kB8) {
    type = type == kReduceAny || type == kReduceMax || type == kReduceSum ? kReduceAny : kReduceAll;
  } else if (node.Info(x).type == spec::kI32 && (type == kReduceSum || type == kReduceProd)) {
    type = built_in::General(type);
    inputs.emplace_back(/*wraps=*/true);
  }
  const OperandId result = ApplyReduction(node, type, inputs, *axes, keeps_axes);
  if ((type != kReduceMax && type != kReduceMin) || !MayReduceNoFloats(node, *axes)) {
    return node.Yield(result);
  }
  // LiteRT's extremes of no values are finite.
  constexpr double kGreatest = std::numeric_limits<float>::max();
  return node.Yield(type == kReduceMax ? node.Binary(kMaximum, result, node.Scalar(x, -kGreatest))
                                       : node.Binary(kMinimum, result, node.Scalar(x, kGreatest)));
}

bool AreImageAxes(std::vector<double> axes) {
  for (double& axis : axes) axis += axis < 0 ? 4 : 0;
  std::ranges::sort(axes);
  return axes == std::vector<double>{1, 2};
}

// NNAPI's MEAN cannot change the quantization, but a classifier's global average nearly always
// does. A depthwise filter of ones at the scale 1 / pixels does both in one step, on integers.
absl::Status AverageImage(NodeLowering& node, const OperandInfo& image) {
  const Dimensions& shape = image.dimensions;
  const float scale = 1 / static_cast<float>(shape[1] * shape[2]);
  const OperandId means = node.Apply(
      kDepthwiseConv2d,
      {node.Input(0), node.Constant({image.type, {1, shape[1], shape[2], shape[3]}, scale}, {1}),
       node.Constant(Int32Tensor({shape[3]}, image.scale * scale), {0}), PaddingScheme::kValid,
       /*stride_width=*/1,
       /*stride_height=*/1,
       /*depth_multiplier=*/1, Activation::kNone},
      node.OutputInfo());
  return node.Yield(node.options().keep_dimensions ? means : node.Reshape(means, {-1, shape[3]}));
}

absl::Status Mean(NodeLowering& node) {
  constexpr int64_t kLargestFilter = 1 << 20;
  const bool keep_dimensions = node.options().keep_dimensions;
  const std::optional<OperandId> axes = ReducedAxes(node);
  const OperandId x = node.Input(0);
  if (!axes) return node.Yield(x);
  const OperandInfo image = node.Info(x);
  if (IsQuantized(image.type) && image.element_size() == 1 && image.rank() == 4 &&
      !SameEncoding(image, node.OutputInfo()) &&
      AreImageAxes(node.Values(*axes).value_or(std::vector<double>()))) {
    const int64_t size = ElementCount(std::span(image.dimensions).subspan(1));
    if (size > 0 && size <= kLargestFilter) return AverageImage(node, image);
  }
  const OperandId mean =
      ApplyReduction(node, kMean, {x, *axes, keep_dimensions ? 1 : 0}, *axes, keep_dimensions);
  if (!MayReduceNoFloats(node, *axes)) return node.Yield(mean);
  // The mean of no values is 0 to NNAPI, and 0 / 0 to LiteRT.
  const Sizes shape = node.Shape(x);
  const Size has_any = node.Combine(kMinimum, node.Product(shape, 0, shape.size()), 1);
  const OperandId divisor = node.Convert(node.Reshape(node.Vector({has_any}), {}), image);
  return node.Yield(node.Binary(kDiv, mean, divisor));
}

// NNAPI's refuses an input with no rows.
absl::Status FindIndex(NodeLowering& node) {
  const Size axis = node.SizeInput(1);
  const OperandId x = node.Input(0);
  const OperationType type =
      IsFullyKnown(node.Info(x)) ? node.counterpart() : built_in::General(node.counterpart());
  return node.Yield(
      ApplyReduction(node, type, {x, node.Parameter(axis)}, node.Vector({axis}), false));
}

absl::Status Cumsum(NodeLowering& node) {
  const OperandOrScalar axis = node.Parameter(node.SizeInput(1));
  return node.Emit({node.Input(0), axis, node.options().exclusive, node.options().reverse});
}

constexpr OperatorRule kRules[] = {
    {"ARG_MAX", kArgmax, FindIndex, 2},       {"ARG_MIN", kArgmin, FindIndex, 2},
    {"CUMSUM", built_in::kCumsum, Cumsum, 2}, {"MEAN", kMean, Mean, 2},
    {"REDUCE_ALL", kReduceAll, Reduce, 2},    {"REDUCE_ANY", kReduceAny, Reduce, 2},
    {"REDUCE_MAX", kReduceMax, Reduce, 2},    {"REDUCE_MIN", kReduceMin, Reduce, 2},
    {"REDUCE_PROD", kReduceProd, Reduce, 2},  {"SUM", kReduceSum, Reduce, 2},
};

}  // namespace

std::span<const OperatorRule> ReductionOperators() { return kRules; }

}  // namespace nnhal::tflite
