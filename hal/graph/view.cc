#include "hal/graph/view.h"

#include <algorithm>

#include "hal/operations/general/indexing.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal {
namespace {

using Groups = std::vector<View::Axes>;

// With as few axes as can be.
View Flattened(TensorId tensor, int64_t first, const Groups& groups) {
  View view = {tensor, first};
  for (const View::Axes& group : groups) {
    for (const View::Axis& axis : group) {
      if (axis.size == 1) continue;
      if (!view.axes.empty() && view.axes.back().step == axis.size * axis.step) {
        view.axes.back() = {view.axes.back().size * axis.size, axis.step};
      } else {
        view.axes.push_back(axis);
      }
    }
  }
  return view;
}

SliceParameters SliceOf(const Graph& graph, const Node& node, size_t output) {
  if (node.op == Op::kSlice) return node.Get<SliceParameters>();
  const Dimensions& shape = graph.tensors[node.inputs[0]].dimensions;
  SliceParameters part = {Dimensions(shape.size(), 0), Dimensions(shape.size(), 1), shape};
  const int axis = node.Get<JoinParameters>().axis;
  part.size[axis] /= std::ssize(node.outputs);
  part.begin[axis] = part.size[axis] * static_cast<int64_t>(output);
  return part;
}

std::optional<View> Sliced(const View& input, Groups groups, const Dimensions& shape,
                           const SliceParameters& slice) {
  int64_t first = input.first;
  for (size_t axis = 0; axis < groups.size(); ++axis) {
    if (slice.size[axis] == shape[axis] && (slice.stride[axis] == 1 || shape[axis] == 1)) continue;
    if (groups[axis].size() != 1) return std::nullopt;
    const int64_t step = groups[axis][0].step;
    first += slice.begin[axis] * step;
    groups[axis] = {{slice.size[axis], slice.size[axis] > 1 ? slice.stride[axis] * step : 0}};
  }
  return Flattened(input.tensor, first, groups);
}

}  // namespace

View WholeOf(const Graph& graph, TensorId id) {
  return Flattened(id, 0, {{{graph.tensors[id].element_count(), 1}}});
}

View BroadcastOf(const Graph& graph, TensorId id, const Dimensions& shape) {
  Dimensions own = graph.tensors[id].dimensions;
  own.insert(own.begin(), shape.size() - own.size(), 1);
  View::Axes axes(shape.size());
  int64_t step = 1;
  for (size_t axis = shape.size(); axis-- > 0; step *= own[axis])
    axes[axis] = {shape[axis], own[axis] == 1 ? 0 : step};
  return Flattened(id, 0, {axes});
}

std::optional<Groups> Regroup(const View& view, const Dimensions& shape) {
  Groups groups(shape.size());
  View::Axes rest = view.axes;
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t wanted = shape[axis]; wanted > 1;) {
      View::Axis& inner = rest.back();
      const int64_t taken = std::min(wanted, inner.size);
      if (wanted % taken != 0 || inner.size % taken != 0) return std::nullopt;
      groups[axis].insert(groups[axis].begin(), {taken, inner.step});
      wanted /= taken;
      inner = {inner.size / taken, inner.step * taken};
      if (inner.size == 1) rest.pop_back();
    }
  }
  return groups;
}

std::optional<Dimensions> StepsAlong(const View& view, const Dimensions& shape) {
  const std::optional<Groups> groups = Regroup(view, shape);
  if (!groups) return std::nullopt;
  Dimensions steps;
  for (const View::Axes& group : *groups) {
    if (group.size() > 1) return std::nullopt;
    steps.push_back(group.empty() ? 0 : group[0].step);
  }
  return steps;
}

bool OnlyMoves(Op op) {
  return op == Op::kReshape || op == Op::kTranspose || op == Op::kSlice || op == Op::kSplit ||
         op == Op::kTile;
}

std::optional<View> ViewOfResult(const Graph& graph, const Node& node, size_t output,
                                 const View& input) {
  if (node.op == Op::kReshape) return input;
  const Dimensions& shape = graph.tensors[node.inputs[0]].dimensions;
  const std::optional<Groups> groups = Regroup(input, shape);
  if (!groups) return std::nullopt;
  Groups moved;
  if (node.op == Op::kTranspose) {
    for (const int64_t axis : node.Get<TransposeParameters>().permutation)
      moved.push_back((*groups)[axis]);
  } else if (node.op == Op::kTile) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      moved.push_back({{graph.tensors[node.outputs[0]].dimensions[axis] / shape[axis], 0}});
      moved.push_back((*groups)[axis]);
    }
  } else {
    return Sliced(input, *groups, shape, SliceOf(graph, node, output));
  }
  return Flattened(input.tensor, input.first, moved);
}

std::optional<View> ViewOfInput(const Graph& graph, const Node& node, const View& result) {
  if (node.op == Op::kReshape) return result;
  const std::optional<Groups> groups = Regroup(result, graph.tensors[node.outputs[0]].dimensions);
  if (!groups) return std::nullopt;
  const Dimensions& permutation = node.Get<TransposeParameters>().permutation;
  Groups moved(permutation.size());
  for (size_t axis = 0; axis < permutation.size(); ++axis)
    moved[permutation[axis]] = (*groups)[axis];
  return Flattened(result.tensor, result.first, moved);
}

}  // namespace nnhal
