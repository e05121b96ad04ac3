#include "driver/passes/passes.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "driver/passes/signed_graph.h"

namespace nnhal::driver {
namespace {

std::optional<Activation> AsActivation(OperationType type) {
  switch (type) {
    case OperationType::kRelu:
      return Activation::kRelu;
    case OperationType::kRelu1:
      return Activation::kRelu1;
    case OperationType::kRelu6:
      return Activation::kRelu6;
    default:
      return std::nullopt;
  }
}

// Recurrent operations take an activation too, but theirs also feeds the next time step.
bool EndsInActivation(OperationType type) {
  using enum OperationType;
  constexpr OperationType kTypes[] = {kAdd,
                                      kSub,
                                      kMul,
                                      kDiv,
                                      kConv2d,
                                      kGroupedConv2d,
                                      kDepthwiseConv2d,
                                      kTransposeConv2d,
                                      kFullyConnected,
                                      kAveragePool2d,
                                      kMaxPool2d,
                                      kL2Pool2d};
  return std::ranges::find(kTypes, type) != std::end(kTypes);
}

void EraseNodes(Graph& graph, const std::vector<bool>& erased) {
  std::vector<Node> kept;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!erased[i]) kept.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(kept);
}

}  // namespace

void FuseActivations(Graph& graph) {
  const std::vector<int32_t> reads = CountReads(graph);
  std::vector<Node*> writers(graph.tensors.size());
  std::vector<bool> fused(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    Node& node = graph.nodes[i];
    for (const TensorId output : node.outputs) writers[output] = &node;
    const std::optional<Activation> activation = AsActivation(node.type);
    if (!activation) continue;
    const TensorId input = node.inputs[0];
    const TensorId output = node.outputs[0];
    Node* producer = writers[input];
    if (producer == nullptr || reads[input] != 1 || !EndsInActivation(producer->type) ||
        producer->activation != Activation::kNone ||
        !SameEncoding(graph.tensors[input], graph.tensors[output])) {
      continue;
    }
    producer->activation = *activation;
    producer->outputs[0] = output;
    producer->source_operations.push_back(node.source_operations[0]);
    writers[output] = producer;
    fused[i] = true;
  }
  EraseNodes(graph, fused);
}

void RemoveDeadNodes(Graph& graph) {
  std::vector<bool> needed(graph.tensors.size());
  for (const TensorId output : graph.outputs) needed[output] = true;
  std::vector<bool> dead(graph.nodes.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    dead[i] = std::ranges::none_of(node.outputs, [&](TensorId id) -> bool { return needed[id]; });
    if (dead[i]) continue;
    for (const TensorId input : node.inputs) {
      if (input != kNoTensor) needed[input] = true;
    }
  }
  EraseNodes(graph, dead);
}

void Optimize(Graph& graph, const Optimizations& wanted) {
  // A dead reader would stand in the way of a fusion.
  if (wanted.remove_dead_nodes) RemoveDeadNodes(graph);
  if (wanted.fuse_activations) FuseActivations(graph);
  if (wanted.uint8_as_int8) AddSignFlips(graph);
}

}  // namespace nnhal::driver
