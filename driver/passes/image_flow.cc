#include "driver/passes/image_flow.h"

#include <ranges>
#include <utility>

#include "driver/passes/image_axes.h"
#include "hal/base/checkpoint.h"

namespace nnhal::driver {
namespace {

// The one that brings an image to an NHWC layer, which may then give it a height. It may be null.
const Node* TransposeBefore(const Rewriter& rewriter, const Node& layer) {
  const Node* writer = rewriter.AnyWriter(layer.inputs[0]);
  if (writer != nullptr && writer->op == Op::kReshape)
    writer = rewriter.AnyWriter(writer->inputs[0]);
  return writer != nullptr && MovesChannelsLast(*writer) ? writer : nullptr;
}

}  // namespace

ImageFlow::ImageFlow(Rewriter& rewriter) {
  std::vector<std::pair<TensorId, TensorId>> links;  // From an input to a result, in order.
  const auto link = [&](TensorId input, TensorId result) {
    links.emplace_back(input, result);
    if (Of(input).follows_layer) At(result).follows_layer = true;
  };
  rewriter.ReplaceEach([&](const Node& node) {
    for (const TensorId id : node.inputs) {  // A sweep passes over a SPLIT, so its readers link it.
      const Node* writer = id != kNoTensor ? rewriter.AnyWriter(id) : nullptr;
      if (writer != nullptr && writer->op == Op::kSplit) link(writer->inputs[0], id);
    }
    if (IsNchwLayer(node)) {
      At(node.inputs[0]).leads_to_layer = true;
      At(node.outputs[0]).follows_layer = true;
    } else if (LayoutOf(node)) {
      if (const Node* transpose = TransposeBefore(rewriter, node)) {
        At(transpose->inputs[0]).leads_to_layer = true;
      }
    } else if (node.op == Op::kTranspose) {
      const Node* writer = rewriter.AnyWriter(node.inputs[0]);
      if (MovesChannelsLast(node)) At(node.inputs[0]).leads_to_transpose = true;
      if (MovesChannelsFirst(node) && writer != nullptr && LayoutOf(*writer) == Layout::kNhwc) {
        At(node.outputs[0]).follows_layer = true;
      }
    } else if (node.op == Op::kReshape) {
      if (RegroupsPixels(rewriter, node)) link(node.inputs[0], node.outputs[0]);
    } else if (const int rank = ImageRank(rewriter, node); rank > 0) {
      for (const TensorId id : ImageInputs(node)) {
        if (rewriter.tensor(id).rank() == rank) link(id, node.outputs[0]);
      }
    }
    return kNoTensor;
  });
  for (const auto& [input, result] : std::views::reverse(links)) {
    Checkpoint(5);
    const Place later = Of(result);
    At(input).leads_to_layer |= later.leads_to_layer;
    At(input).leads_to_transpose |= later.leads_to_transpose;
  }
}

ImageFlow::Place& ImageFlow::At(TensorId id) {
  if (id >= std::ssize(places_)) places_.resize(id + 1);
  return places_[id];
}

}  // namespace nnhal::driver
