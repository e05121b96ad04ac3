// StableHLO's arithmetic, padding and sliding windows, and LiteRT's own forms of the last two.
#include <algorithm>
#include <vector>

#include "client/import/common/margins.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/operators/reducer.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/general/window.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

absl::Status Combine(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const OperationType type,
                         ReducerNamed(node, BuiltinName(node.source().builtin)));
  const OperandId a = ReducibleInput(node, 0);
  return node.YieldNumber(node.Binary(type, a, ReducibleInput(node, 1)));
}

// The result has `count` entries, which are `usual` if the list is left out.
Sizes OnePerAxis(Emitter& to, std::string_view name, Sizes list, size_t count, int64_t usual) {
  if (!list.empty() && list.size() != count) {
    to.Fail(InvalidArgument(name, " needs ", Counted(static_cast<int64_t>(count), "value"),
                            ", got ", list.size()));
  }
  list.resize(count, usual);
  return list;
}

Sizes AsSizes(const std::vector<int64_t>& list) { return {list.begin(), list.end()}; }

absl::Status YieldPadded(NodeLowering& node, const std::vector<importer::Margins>& margins,
                         size_t value) {
  const OperandId x = node.Input(0);
  const OperandId scalar = node.Reshape(node.Convert(node.Input(value), node.Encoding(x)), {});
  return node.Yield(importer::AddMargins(node, x, scalar, margins));
}

// As in LiteRT, a list that is too short goes on with zeros.
absl::Status Pad(NodeLowering& node) {
  const EdgePadding& padding = node.options().edges;
  std::vector<importer::Margins> margins(node.InputRank(0));
  const auto at = [](const std::vector<int64_t>& list, size_t axis) {
    return axis < list.size() ? list[axis] : 0;
  };
  if (std::max({padding.low.size(), padding.high.size(), padding.interior.size()}) >
      margins.size()) {
    return InvalidArgument("it pads more axes than the input's ", margins.size());
  }
  for (size_t axis = 0; axis < margins.size(); ++axis) {
    margins[axis] = {at(padding.low, axis), at(padding.high, axis),
                     node.Combine(kAdd, at(padding.interior, axis), 1)};
  }
  return YieldPadded(node, margins, 1);
}

absl::Status Dilate(NodeLowering& node) {
  const size_t rank = node.InputRank(0);
  std::vector<importer::Margins> margins;
  for (const Size& stride : OnePerAxis(node, "input 1", node.Elements(node.Input(1)), rank, 1)) {
    margins.push_back({.stride = stride});
  }
  return YieldPadded(node, margins, 2);
}

// Along one axis.
struct Slide {
  Size size;
  Size stride;
  Size dilation;
};

// `x` and the result are [outer, size or count, inner]. The taps of each window are laid side by
// side.
OperandId ReduceTaps(Emitter& to, OperationType reducer, OperandId x, const Slide& slide,
                     const Size& count) {
  const auto multiples = [&](const Size& how_many, const Size& step) {
    const OperandId steps = to.Vector({step});
    return to.Binary(kMul, to.Iota(how_many, to.Info(steps).type), steps);
  };
  const OperandId starts = to.Reshape(multiples(count, slide.stride), {count, 1});
  const OperandId offsets = to.Convert(multiples(slide.size, slide.dilation), to.Encoding(starts));
  Emitter::Inputs inputs = {to.Gather(x, 1, to.Binary(kAdd, starts, offsets)), to.Vector({2}),
                            /*keep_dimensions=*/false};
  OperationType type = reducer == kMaximum ? kReduceMax : kReduceMin;
  if (reducer == kAdd || reducer == kMul) {
    type = built_in::General(reducer == kAdd ? kReduceSum : kReduceProd);
    inputs.emplace_back(/*wraps=*/true);
  }
  return to.Apply(type, inputs, to.Encoding(x).WithShape({0, 0, 0}));
}

OperandId SlideAlong(Emitter& to, OperationType reducer, OperandId x, size_t axis,
                     const Slide& slide) {
  if (std::min({slide.size.value.value_or(1), slide.stride.value.value_or(1),
                slide.dilation.value.value_or(1)}) < 1) {
    return to.Fail(InvalidArgument("the window's size, stride and dilation along axis ", axis,
                                   " must be above 0"));
  }
  Sizes shape = to.Shape(x);
  if (!to.status().ok() || (slide.size.Is(1) && slide.stride.Is(1))) return x;
  const Size outer = to.Product(shape, 0, axis);
  const Size inner = to.Product(shape, axis + 1, shape.size());
  const Size reach = to.Combine(kMul, to.Combine(kSub, slide.size, 1), slide.dilation);
  const Size room = to.Combine(kMaximum, to.Combine(kSub, shape[axis], reach), 0);
  const Size count =
      to.Combine(kDiv, to.Combine(kAdd, room, to.Combine(kSub, slide.stride, 1)), slide.stride);
  // A pool needs no copy of the taps, but cannot give an empty result.
  if (reducer == kMaximum && to.Info(x).type == spec::kF32 && slide.dilation.Is(1) &&
      count.value.value_or(0) > 0 && !inner.Is(0)) {
    x = to.Apply(kMaxPool2d, {to.Reshape(x, {outer, 1, shape[axis], inner}), PaddingScheme::kValid,
                              to.Parameter(slide.stride), /*stride_height=*/1,
                              to.Parameter(slide.size), /*filter_height=*/1, Activation::kNone});
  } else {
    x = ReduceTaps(to, reducer, to.Reshape(x, {outer, shape[axis], inner}), slide, count);
  }
  shape[axis] = count;
  return to.Reshape(x, shape);
}

// A window is a box, so it can be reduced along one axis after another.
absl::Status YieldWindows(NodeLowering& node, OperationType reducer,
                          const std::vector<importer::Margins>& margins, const Sizes& given_sizes,
                          const Sizes& given_strides, const Sizes& given_dilations) {
  const size_t rank = node.InputRank(0);
  const Sizes sizes = OnePerAxis(node, "window_dimensions", given_sizes, rank, 1);
  const Sizes strides = OnePerAxis(node, "window_strides", given_strides, rank, 1);
  const Sizes dilations = OnePerAxis(node, "window_dilations", given_dilations, rank, 1);
  const OperandId initial = node.Reshape(ReducibleInput(node, 1), {});
  OperandId x = importer::AddMargins(node, ReducibleInput(node, 0), initial, margins);
  for (size_t axis = 0; axis < rank; ++axis) {
    x = SlideAlong(node, reducer, x, axis, {sizes[axis], strides[axis], dilations[axis]});
  }
  return node.YieldNumber(node.Binary(reducer, x, initial));
}

absl::Status ReduceByGraph(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const SourceGraph* graph, ReducerGraph(node));
  NNHAL_ASSIGN_OR_RETURN(const OperationType reducer, ReducerOf(node, *graph));
  const SlidingWindow& window = node.options().window;
  const size_t rank = node.InputRank(0);
  const Sizes padding = OnePerAxis(node, "padding", AsSizes(window.padding), 2 * rank, 0);
  const Sizes spacing = OnePerAxis(node, "base_dilations", AsSizes(window.base_dilations), rank, 1);
  std::vector<importer::Margins> margins(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    margins[axis] = {padding[2 * axis], padding[2 * axis + 1], spacing[axis]};
  }
  return YieldWindows(node, reducer, margins, AsSizes(window.sizes), AsSizes(window.strides),
                      AsSizes(window.dilations));
}

absl::Status ReduceByCode(NodeLowering& node) {
  constexpr std::string_view kFunctions[] = {"",        "ADD",         "MUL",       "MINIMUM",
                                             "MAXIMUM", "LOGICAL_AND", "LOGICAL_OR"};
  const auto code = static_cast<size_t>(node.options().reduce_function);
  NNHAL_ASSIGN_OR_RETURN(const OperationType reducer,
                         ReducerNamed(node, code < std::size(kFunctions) ? kFunctions[code] : ""));
  const Sizes sizes = node.Elements(node.Input(2));
  const Sizes strides = node.Elements(node.Input(3));
  return YieldWindows(node, reducer, {}, sizes, strides, node.Elements(node.Input(4)));
}

constexpr OperatorRule kRules[] = {
    {"DILATE", kPadV2, Dilate, 3},
    {"REDUCE_WINDOW", kGather, ReduceByCode, 5},
    {"STABLEHLO_ADD", kAdd, Combine, 2},
    {"STABLEHLO_MAXIMUM", kMaximum, Combine, 2},
    {"STABLEHLO_MINIMUM", kMinimum, Combine, 2},
    {"STABLEHLO_MULTIPLY", kMul, Combine, 2},
    {"STABLEHLO_PAD", kPadV2, Pad, 2},
    {"STABLEHLO_REDUCE_WINDOW", kGather, ReduceByGraph, 2},
};

}  // namespace

std::span<const OperatorRule> StablehloOperators() { return kRules; }

}  // namespace nnhal::tflite
