// Describes the result of slices, transposes and the like as steps through their source, so that a
// kernel can read it without a copy.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hal/graph/graph.h"

namespace nnhal {

// Where a sequence of elements lies in `tensor`. It has no shape of its own, so a reshape leaves it
// as it is.
struct View {
  struct Axis {
    int64_t size = 1;
    int64_t step = 0;  // In elements. It may be 0 or negative.
  };
  using Axes = std::vector<Axis>;  // The outermost first. None has a size of 1.

  TensorId tensor = kNoTensor;
  int64_t first = 0;
  Axes axes;

  bool is_contiguous() const { return axes.empty() || (axes.size() == 1 && axes[0].step == 1); }
};

// All of a tensor, in order.
View WholeOf(const Graph& graph, TensorId id);

// A tensor, broadcast to `shape`.
View BroadcastOf(const Graph& graph, TensorId id, const Dimensions& shape);

// The axes of `view` that make up each axis of `shape`, unless one straddles two of them.
std::optional<std::vector<View::Axes>> Regroup(const View& view, const Dimensions& shape);

// The step along each axis of `shape`, if each has just one.
std::optional<Dimensions> StepsAlong(const View& view, const Dimensions& shape);

// Whether ViewOfResult knows the operation.
bool OnlyMoves(Op op);

// The view of one of a node's results, given that of its input, which is not empty. There always is
// one if `input` is contiguous.
std::optional<View> ViewOfResult(const Graph& graph, const Node& node, size_t output,
                                 const View& input);

// The other way, for a RESHAPE or a TRANSPOSE: where each element of the input ends up.
std::optional<View> ViewOfInput(const Graph& graph, const Node& node, const View& result);

}  // namespace nnhal
