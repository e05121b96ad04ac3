#include "driver/passes/image_axes.h"

#include <algorithm>
#include <any>
#include <numeric>
#include <utility>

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

constexpr int kChannelAxis = 3;  // Of NHWC.

// Calls `visit` with a layer's descriptions of its image and its result. `Any` may be const.
template <typename Any, typename Visit>
void ForEachImage(Any& parameters, const Visit& visit) {
  const auto both = [&](auto& holder) {
    visit(holder.input);
    visit(holder.output);
  };
  if (auto* found = std::any_cast<ConvolutionParameters>(&parameters)) both(found->window);
  if (auto* found = std::any_cast<TransposeConvolutionParameters>(&parameters))
    both(found->forward);
  if (auto* found = std::any_cast<PoolingParameters>(&parameters)) both(found->window);
  if (auto* found = std::any_cast<ResizeParameters>(&parameters)) both(*found);
  if (auto* found = std::any_cast<BlockParameters>(&parameters)) both(*found);
  if (auto* found = std::any_cast<InstanceNormalizationParameters>(&parameters))
    visit(found->image);
}

// The axis along which a node works, if it is of a kind that has one.
int* AxisOf(std::any& parameters) {
  if (auto* found = std::any_cast<JoinParameters>(&parameters)) return &found->axis;
  if (auto* found = std::any_cast<GatherParameters>(&parameters)) return &found->axis;
  if (auto* found = std::any_cast<SoftmaxParameters>(&parameters)) return &found->axis;
  if (auto* found = std::any_cast<L2NormalizationParameters>(&parameters)) return &found->axis;
  if (auto* found = std::any_cast<LocalResponseParameters>(&parameters)) return &found->axis;
  if (auto* found = std::any_cast<ChannelShuffleParameters>(&parameters)) return &found->axis;
  return nullptr;
}

bool Permutes(const Node& node, Dimensions (*of_rank)(size_t)) {
  if (node.op != Op::kTranspose) return false;
  const Dimensions& permutation = node.Get<TransposeParameters>().permutation;
  return permutation.size() >= 3 && permutation == of_rank(permutation.size());
}

}  // namespace

Dimensions ToChannelsLast(size_t rank) {
  Dimensions permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::rotate(permutation.begin() + 1, permutation.begin() + 2, permutation.end());
  return permutation;
}

Dimensions ToChannelsFirst(size_t rank) {
  Dimensions permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::rotate(permutation.begin() + 1, permutation.end() - 1, permutation.end());
  return permutation;
}

Dimensions NhwcOf(const Dimensions& list, int64_t height) {
  return {list[0], list.size() == 4 ? list[2] : height, list.back(), list[1]};
}

int NhwcAxis(int axis, int rank) {
  if (axis == 0) return 0;
  return axis == 1 ? kChannelAxis : axis + kChannelAxis - rank;
}

std::optional<Layout> LayoutOf(const Node& node) {
  std::optional<Layout> layout;
  if (!node.parameters.has_value()) return layout;
  ForEachImage(node.parameters, [&](const ImageShape& image) { layout = image.layout; });
  return layout;
}

void SetNhwc(Node& layer) {
  ForEachImage(layer.parameters, [](ImageShape& image) { image.layout = Layout::kNhwc; });
}

bool MovesChannelsLast(const Node& node) { return Permutes(node, ToChannelsLast); }
bool MovesChannelsFirst(const Node& node) { return Permutes(node, ToChannelsFirst); }

bool RegroupsPixels(const Rewriter& rewriter, const Node& reshape) {
  const Tensor& from = rewriter.tensor(reshape.inputs[0]);
  const Tensor& to = rewriter.Output(reshape);
  return from.rank() >= 3 && to.rank() >= 3 && SameEncoding(from, to) &&
         std::equal(from.dimensions.begin(), from.dimensions.begin() + 2, to.dimensions.begin());
}

int ImageRank(const Rewriter& rewriter, const Node& node) {
  using enum Op;
  constexpr Op kOps[] = {kConcat,
                         kSplit,
                         kSlice,
                         kPad,
                         kTile,
                         kGather,
                         kReduce,
                         kSoftmax,
                         kLogSoftmax,
                         kL2Norm,
                         kLocalResponseNorm,
                         kChannelShuffle};
  if (!IsElementwise(node.op) && std::ranges::count(kOps, node.op) == 0) return 0;
  if (std::ranges::count(node.inputs, kNoTensor) > 0) return 0;
  const int result = rewriter.Output(node).rank();
  const int rank = IsElementwise(node.op) ? result : rewriter.tensor(node.inputs[0]).rank();
  return IsImageRank(rank) && (rank == result || node.op == kReduce) ? rank : 0;
}

std::span<const TensorId> ImageInputs(const Node& node) {
  const std::span<const TensorId> inputs = node.inputs;
  return IsElementwise(node.op) || node.op == Op::kConcat ? inputs : inputs.first(1);
}

bool RenumberAxes(Node& node, int rank) {
  if (int* axis = AxisOf(node.parameters)) {
    *axis = NhwcAxis(*axis, rank);
    // These kernels are fastest along the last axis, and GATHER along any other.
    const bool likes_last =
        node.op == Op::kSoftmax || node.op == Op::kLogSoftmax || node.op == Op::kL2Norm;
    return *axis == kChannelAxis ? node.op != Op::kGather : !likes_last;
  }
  if (auto* reduction = std::any_cast<ReductionParameters>(&node.parameters)) {
    const auto reduced = std::exchange(reduction->axes, {});
    for (int axis = 0; axis < rank; ++axis) reduction->axes[NhwcAxis(axis, rank)] = reduced[axis];
  } else if (auto* pad = std::any_cast<PadParameters>(&node.parameters)) {
    *pad = {NhwcOf(pad->before, 0), NhwcOf(pad->after, 0), pad->mode};
  } else if (auto* slice = std::any_cast<SliceParameters>(&node.parameters)) {
    *slice = {NhwcOf(slice->begin, 0), NhwcOf(slice->stride, 1), NhwcOf(slice->size, 1)};
  }
  return true;
}

Dimensions ReducedShape(const Rewriter& rewriter, const Node& reduce) {
  Dimensions shape = rewriter.shape(reduce.inputs[0]);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (reduce.Get<ReductionParameters>().axes[axis]) shape[axis] = 1;
  }
  return shape;
}

}  // namespace nnhal::driver
