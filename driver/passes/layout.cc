// Moves images to channels-last. Each NCHW layer becomes an NHWC one between two transposes. A
// transpose then sinks through whatever works in any order of axes, until it meets the next
// layer's, and the two cancel.

#include "driver/passes/layout.h"

#include <algorithm>
#include <any>
#include <optional>
#include <utility>
#include <vector>

#include "driver/passes/passes.h"
#include "hal/operations/general/convolution.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/normalization.h"
#include "hal/operations/general/padding.h"
#include "hal/operations/general/pooling.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"
#include "hal/operations/general/resizing.h"

namespace nnhal::driver {
namespace {

const Dimensions& ToNhwc() {
  static const auto* const permutation = new Dimensions{0, 2, 3, 1};
  return *permutation;
}

Dimensions Inverse(const Dimensions& permutation) {
  Dimensions inverse(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

// The node's descriptions of its image and its result.
std::vector<ImageShape*> ImagesOf(Node& node) {
  std::any* parameters = &node.parameters;
  const auto of_window = [](Window& window) { return std::vector{&window.input, &window.output}; };
  if (auto* found = std::any_cast<ConvolutionParameters>(parameters))
    return of_window(found->window);
  if (auto* found = std::any_cast<TransposeConvolutionParameters>(parameters))
    return of_window(found->forward);
  if (auto* found = std::any_cast<PoolingParameters>(parameters)) return of_window(found->window);
  if (auto* found = std::any_cast<ResizeParameters>(parameters))
    return {&found->input, &found->output};
  if (auto* found = std::any_cast<BlockParameters>(parameters))
    return {&found->input, &found->output};
  if (auto* found = std::any_cast<InstanceNormalizationParameters>(parameters))
    return {&found->image};
  return {};
}

// What `x` would be before `permutation`. A transpose that wrote it is undone, not repeated.
TensorId Untransposed(Rewriter& rewriter, TensorId x, const Dimensions& permutation) {
  const Node* writer = rewriter.Writer(x, Op::kTranspose);
  if (writer != nullptr && writer->Get<TransposeParameters>().permutation == permutation)
    return writer->inputs[0];
  Dimensions shape = rewriter.shape(x);
  shape.insert(shape.begin(), permutation.size() - shape.size(), 1);
  return rewriter.Transpose(rewriter.Reshape(x, shape), Inverse(permutation));
}

// Renumbers the axes in a node's parameters, for inputs as they are before `permutation`. Returns
// the permutation that then gives its result, or nothing if the node depends on the order of axes.
std::optional<Dimensions> Reorder(Node& node, const Dimensions& permutation, int output_rank) {
  const int rank = static_cast<int>(permutation.size());
  const Dimensions inverse = Inverse(permutation);
  const auto renumber = [&](int& axis) { axis = static_cast<int>(permutation[axis]); };
  std::any* parameters = &node.parameters;

  if (auto* reduction = std::any_cast<ReductionParameters>(parameters)) {
    const auto reduced = std::exchange(reduction->axes, {});
    Dimensions kept;
    for (int axis = 0; axis < rank; ++axis) {
      reduction->axes[permutation[axis]] = reduced[axis];
      if (!reduced[axis] || output_rank == rank) kept.push_back(permutation[axis]);
    }
    Dimensions result;
    for (const int64_t axis : kept) {
      result.push_back(std::ranges::count_if(kept, [&](int64_t other) { return other < axis; }));
    }
    return std::ssize(result) == output_rank ? std::optional(result) : std::nullopt;
  }

  if (output_rank != rank) return std::nullopt;
  if (auto* join = std::any_cast<JoinParameters>(parameters)) {
    renumber(join->axis);
  } else if (auto* softmax = std::any_cast<SoftmaxParameters>(parameters)) {
    // Kernels are fastest along the last axis, so one that is there stays there.
    if (permutation[softmax->axis] != rank - 1) return std::nullopt;
    renumber(softmax->axis);
  } else if (auto* shuffle = std::any_cast<ChannelShuffleParameters>(parameters)) {
    renumber(shuffle->axis);
  } else if (auto* response = std::any_cast<LocalResponseParameters>(parameters)) {
    renumber(response->axis);
  } else if (auto* pad = std::any_cast<PadParameters>(parameters)) {
    *pad = {Permuted(pad->before, inverse), Permuted(pad->after, inverse), pad->mode};
  } else if (auto* slice = std::any_cast<SliceParameters>(parameters)) {
    *slice = {Permuted(slice->begin, inverse), Permuted(slice->stride, inverse),
              Permuted(slice->size, inverse)};
  } else if (!IsElementwise(node.op) && node.op != Op::kTile) {
    return std::nullopt;
  }
  return permutation;
}

TensorId SinkTranspose(Rewriter& rewriter, const Node& node, const Dimensions& permutation) {
  // Inputs that need no transposing at run time: constants, and those with one element.
  const auto is_free = [&](TensorId id) {
    const Tensor& input = rewriter.tensor(id);
    return (input.constant != nullptr || rewriter.Count(id) == 1) && input.channels() == nullptr &&
           input.rank() <= std::ssize(permutation);
  };
  const auto is_transposed = [&](TensorId id) {
    const Node* writer = rewriter.Writer(id, Op::kTranspose);
    return writer != nullptr && writer->Get<TransposeParameters>().permutation == permutation;
  };
  if (std::ranges::count(node.inputs, kNoTensor) > 0 ||
      std::ranges::none_of(node.inputs, is_transposed) ||
      !std::ranges::all_of(node.inputs,
                           [&](TensorId id) { return is_transposed(id) || is_free(id); })) {
    return kNoTensor;
  }
  const Tensor& output = rewriter.Output(node);
  Node moved = node;
  const std::optional<Dimensions> after = Reorder(moved, permutation, output.rank());
  if (!after) return kNoTensor;
  for (TensorId& id : moved.inputs) {
    if (is_transposed(id) || rewriter.Count(id) != 1 || node.op == Op::kConcat)
      id = Untransposed(rewriter, id, permutation);
  }
  moved.sent = nullptr;
  return rewriter.Transpose(
      rewriter.Emit(std::move(moved),
                    output.WithShape(Permuted(output.dimensions, Inverse(*after)))),
      *after);
}

}  // namespace

TensorId LayerInNhwc(Rewriter& rewriter, const Node& node, const TensorType& output) {
  if (!node.parameters.has_value() || output.rank() != 4) return kNoTensor;
  Node layer = node;
  const std::vector<ImageShape*> images = ImagesOf(layer);
  if (images.empty() || images[0]->layout == Layout::kNhwc) return kNoTensor;
  for (ImageShape* image : images) image->layout = Layout::kNhwc;
  const Dimensions to_nchw = Inverse(ToNhwc());
  layer.inputs[0] = Untransposed(rewriter, node.inputs[0], to_nchw);
  layer.sent = nullptr;
  return rewriter.Transpose(
      rewriter.Emit(std::move(layer), output.WithShape(Permuted(output.dimensions, ToNhwc()))),
      to_nchw);
}

void MoveChannelsLast(Rewriter& rewriter) {
  const Dimensions to_nchw = Inverse(ToNhwc());
  rewriter.ReplaceEach([&](const Node& node) {
    const TensorId result = LayerInNhwc(rewriter, node, rewriter.Output(node));
    if (result != kNoTensor || !rewriter.MayHave(Op::kTranspose)) return result;
    return SinkTranspose(rewriter, node, to_nchw);
  });
}

}  // namespace nnhal::driver
