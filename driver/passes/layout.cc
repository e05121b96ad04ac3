// Moves images to channels-last. Each NCHW layer becomes an NHWC one between two transposes. A
// transpose then sinks through whatever works in any order of axes, until it meets the next
// layer's, and the two cancel.
//
// An image is [batches, channels, ...] here. One with a single spatial axis has the NHWC form
// [batches, 1, width, channels], so that no reshape is left between its layers either.

#include "driver/passes/layout.h"

#include <algorithm>
#include <any>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "driver/passes/image_axes.h"
#include "driver/passes/image_flow.h"
#include "driver/passes/passes.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal::driver {
namespace {

// `x` before the reshapes that only regroup its pixels. Simplify leaves no long chains of them.
TensorId BeforeReshapes(const Rewriter& rewriter, TensorId x) {
  constexpr int kLongestChain = 4;
  for (int i = 0; i < kLongestChain; ++i) {
    const Node* reshape = rewriter.Writer(x, Op::kReshape);
    if (reshape == nullptr || !RegroupsPixels(rewriter, *reshape)) break;
    x = reshape->inputs[0];
  }
  return x;
}

// A tensor that has the elements of the image `x` with the channels last, if there is one.
TensorId ChannelsLastSource(const Rewriter& rewriter, TensorId x) {
  const Node* transpose = rewriter.Writer(BeforeReshapes(rewriter, x), Op::kTranspose);
  return transpose != nullptr && MovesChannelsFirst(*transpose) ? transpose->inputs[0] : kNoTensor;
}

// The SPLIT that cuts `x` from an image with such a source, if one does. Each reader looks for its
// part among all, so there must be few.
const Node* SplitOfSource(const Rewriter& rewriter, TensorId x) {
  constexpr int64_t kMostParts = 64;
  const Node* split = rewriter.AnyWriter(x);
  return split != nullptr && split->op == Op::kSplit && IsImageRank(rewriter.tensor(x).rank()) &&
                 std::ssize(split->outputs) <= kMostParts &&
                 ChannelsLastSource(rewriter, split->inputs[0]) != kNoTensor
             ? split
             : nullptr;
}

bool IsTransposed(const Rewriter& rewriter, TensorId x) {
  return ChannelsLastSource(rewriter, x) != kNoTensor ||
         SplitOfSource(rewriter, BeforeReshapes(rewriter, x)) != nullptr;
}

// The image `x`, which has the rank of one, in its NHWC form.
TensorId InNhwc(Rewriter& rewriter, TensorId x) {
  const Dimensions shape = NhwcOf(rewriter.shape(x), 1);
  if (const TensorId source = ChannelsLastSource(rewriter, x); source != kNoTensor) {
    return rewriter.Reshape(source, shape);
  }
  x = BeforeReshapes(rewriter, x);
  const Node* split = SplitOfSource(rewriter, x);
  if (split == nullptr) {
    return rewriter.Reshape(rewriter.Transpose(x, ToChannelsLast(rewriter.shape(x).size())), shape);
  }
  SliceParameters part = {Dimensions(4, 0), Dimensions(4, 1), NhwcOf(rewriter.shape(x), 1)};
  const int axis = NhwcAxis(split->Get<JoinParameters>().axis, rewriter.tensor(x).rank());
  part.begin[axis] = rewriter.sizes().Multiply(
      part.size[axis], std::ranges::find(split->outputs, x) - split->outputs.begin());
  const TensorType type = rewriter.tensor(x).WithShape(part.size);
  const TensorId whole = InNhwc(rewriter, split->inputs[0]);
  return rewriter.Reshape(
      rewriter.Emit({.op = Op::kSlice, .inputs = {whole}, .parameters = std::move(part)}, type),
      shape);
}

// Emits a node on NHWC inputs, and gives the result `output` that it had before.
TensorId EmitInNhwc(Rewriter& rewriter, Node node, const TensorType& output) {
  node.sent = nullptr;
  const TensorId result =
      rewriter.Emit(std::move(node), output.WithShape(NhwcOf(output.dimensions, 1)));
  return rewriter.Transpose(result, ToChannelsFirst(4));
}

// The shape in which an input broadcasts to an image of `rank`.
Dimensions Aligned(Dimensions shape, int rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

// Whether to sink the transposes before `node`. It must not need more of them for that, unless it
// spares a later one. Other tensors than images have a rank of 3 too, so there it takes a layer.
bool PaysToSink(const Rewriter& rewriter, const Node& node, int rank,
                const ImageFlow::Place& place) {
  bool has_transposed = false;
  bool needs_transposes = false;
  for (const TensorId id : ImageInputs(node)) {
    const Tensor& input = rewriter.tensor(id);
    if (input.channels() != nullptr) return false;
    if (input.rank() == rank && IsTransposed(rewriter, id)) {
      has_transposed = true;
    } else if (input.constant == nullptr) {
      needs_transposes |= !MovesNothing(Aligned(input.dimensions, rank), ToChannelsLast(rank));
    }
  }
  const bool is_by_layer = place.follows_layer || place.leads_to_layer;
  if (needs_transposes) {
    return has_transposed && is_by_layer && (place.leads_to_layer || place.leads_to_transpose);
  }
  return has_transposed && (is_by_layer || rank == 4);
}

TensorId SinkTranspose(Rewriter& rewriter, const Node& node, const ImageFlow& flow) {
  const int rank = ImageRank(rewriter, node);
  if (rank == 0 || !PaysToSink(rewriter, node, rank, flow.Of(node.outputs[0]))) return kNoTensor;
  Node moved = node;
  if (!RenumberAxes(moved, rank)) return kNoTensor;
  for (size_t i = 0; i < ImageInputs(node).size(); ++i) {
    TensorId& id = moved.inputs[i];
    const bool is_image = rewriter.tensor(id).rank() == rank && IsTransposed(rewriter, id);
    if (is_image || rewriter.Count(id) != 1 || !IsElementwise(node.op)) {
      id = InNhwc(rewriter, rewriter.Reshape(id, Aligned(rewriter.shape(id), rank)));
    }
  }
  const Tensor& output = rewriter.Output(node);
  if (node.op != Op::kReduce) return EmitInNhwc(rewriter, std::move(moved), output);
  // Without the pixels, the result is the same in both layouts.
  if (rank != 4 || output.rank() != 2 || node.Get<ReductionParameters>().axes != 0b1100) {
    return EmitInNhwc(rewriter, std::move(moved), output.WithShape(ReducedShape(rewriter, node)));
  }
  moved.sent = nullptr;
  return rewriter.Emit(std::move(moved), output);
}

// Each reader of an image has made its own NHWC form of it. Patterns need those to be one tensor.
void JoinTwins(Rewriter& rewriter) {
  std::map<std::tuple<TensorId, Op, Dimensions, Dimensions, Dimensions>, TensorId> firsts;
  rewriter.ReplaceEach([&](const Node& node) {
    const Dimensions& shape = rewriter.Output(node).dimensions;
    const bool is_part = node.op == Op::kSlice && shape.size() == 4;
    const bool adds_height = node.op == Op::kReshape && shape.size() == 4 && shape[1] == 1;
    if (!is_part && !adds_height && !MovesChannelsLast(node)) return kNoTensor;
    const SliceParameters part =
        is_part ? node.Get<SliceParameters>() : SliceParameters{.size = shape};
    const auto [first, is_new] = firsts.try_emplace(
        {node.inputs[0], node.op, part.begin, part.stride, part.size}, node.outputs[0]);
    return is_new || rewriter.AnyWriter(first->second) == nullptr ? kNoTensor : first->second;
  });
}

}  // namespace

TensorId LayerInNhwc(Rewriter& rewriter, const Node& node, const TensorType& output) {
  if (output.rank() != 4 || !IsNchwLayer(node)) return kNoTensor;
  Node layer = node;
  SetNhwc(layer);
  layer.inputs[0] = InNhwc(rewriter, node.inputs[0]);
  return EmitInNhwc(rewriter, std::move(layer), output);
}

void MoveChannelsLast(Rewriter& rewriter) {
  const ImageFlow flow(rewriter);
  const auto move = [&](const Node& node) {
    if (IsNchwLayer(node)) return LayerInNhwc(rewriter, node, rewriter.Output(node));
    if (MovesChannelsLast(node)) return ChannelsLastSource(rewriter, node.inputs[0]);
    return SinkTranspose(rewriter, node, flow);
  };
  bool has_moved = false;
  rewriter.ReplaceEach([&](const Node& node) {
    const TensorId result = move(node);
    has_moved |= result != kNoTensor;
    return result;
  });
  if (has_moved) JoinTwins(rewriter);
}

}  // namespace nnhal::driver
