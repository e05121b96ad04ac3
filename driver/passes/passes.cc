#include "driver/passes/passes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "hal/base/checkpoint.h"

namespace nnhal::driver {

void RemoveDeadNodes(Graph& graph) {
  std::vector<bool> needed(graph.tensors.size());
  for (const TensorId output : graph.outputs) needed[output] = true;
  std::vector<bool> dead(graph.nodes.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Checkpoint(20);
    const Node& node = graph.nodes[i];
    dead[i] = std::ranges::none_of(node.outputs, [&](TensorId id) -> bool { return needed[id]; });
    if (dead[i]) continue;
    for (const TensorId input : node.inputs) {
      if (input != kNoTensor) needed[input] = true;
    }
  }
  if (std::ranges::count(dead, true) == 0) return;
  std::vector<Node> kept;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!dead[i]) kept.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(kept);
}

void Optimize(Graph& graph, const PassTarget& target) {
  const Optimizations& wanted = target.backend.info().optimizations;
  const auto wants = [&](Op compound) {
    return std::ranges::count(wanted.compounds, compound) > 0;
  };

  // A dead reader would stand in the way of a fusion.
  if (wanted.remove_dead_nodes) RemoveDeadNodes(graph);

  Rewriter rewriter(graph, target);

  // Large patterns come before the small ones that would take their parts.
  const std::pair<bool, Pass*> passes[] = {
      {wanted.fuse_quantization, FuseQuantization},
      {wants(Op::kCompressedMatMul), FuseCompressedWeights},
      {!wants(Op::kCompressedMatMul) && wanted.fuse_quantization, FoldCompressedWeights},
      {wanted.simplify, FuseBiases},
      {wants(Op::kCompressedMatMul) && wanted.float16_as_float32, FuseFloat16Weights},
      {wanted.float16_as_float32 && rewriter.MayHave(ElementType::kFloat16),
       ComputeFloat16InFloat32},
      {true, Decompose},
      {wanted.simplify, Simplify},
      {wanted.channels_last, MoveChannelsLast},
      {wanted.channels_last && wanted.simplify, Simplify},
      {wants(Op::kLayerNorm), FuseLayerNorm},
      {wants(Op::kRmsNorm), FuseRmsNorm},
      {wants(Op::kAttention), FuseAttention},
      {wants(Op::kRotary), FuseRotary},
      {wants(Op::kGelu), FuseGelu},
      {wants(Op::kSilu), FuseSilu},
      {wanted.simplify, FuseSoftmaxScale},
      {wanted.simplify, FoldIntoConvolutions},
      {wants(Op::kMultiplyAdd), FuseMultiplyAdd},
      {wanted.pad_in_convolutions, FoldPadIntoConvolutions},
      {wanted.pad_in_pools, FoldPadIntoPools},
      {wanted.fuse_activations, FuseActivations},
      {wants(Op::kTable), FuseTables},
      // A shape that must be lowered anew would need the weights apart, and so a second copy.
      {wanted.join_products && graph.sizes == nullptr, JoinProducts},
  };
  for (const auto& [is_wanted, pass] : passes) {
    if (is_wanted) pass(rewriter);
  }
}

}  // namespace nnhal::driver
