// StableHLO's arithmetic, padding and sliding windows, and LiteRT's own forms of the last two.
#include <algorithm>
#include <vector>

#include "client/import/common/margins.h"
#include "client/import/common/windows.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/operators/reducer.h"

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
    x = importer::SlideAlong(node, reducer, x, axis, {sizes[axis], strides[axis], dilations[axis]});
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
