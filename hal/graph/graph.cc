#include "hal/graph/graph.h"

#include "hal/base/text.h"
#include "hal/model/source_node.h"

namespace nnhal {

std::vector<int32_t> CountReads(const Graph& graph) {
  std::vector<int32_t> reads(graph.tensors.size());
  for (const Node& node : graph.nodes) {
    for (const TensorId input : node.inputs) {
      if (input != kNoTensor) ++reads[input];
    }
  }
  for (const TensorId output : graph.outputs) ++reads[output];
  return reads;
}

std::string Node::FaultLabel() const {
  return source_node != nullptr ? nnhal::FaultLabel(*source_node) : Label();
}

std::string Node::Label() const {
  if (source_node != nullptr) return source_node->label;
  if (source_operations.empty()) return std::string(name());
  return Text("operation ", source_operations.front(), " (", name(), ")");
}

Links::Links(const Graph& graph) : links_(graph.tensors.size()) {
  const std::vector<int32_t> reads = CountReads(graph);
  std::vector<const Node*> writers(graph.tensors.size());
  for (const Node& node : graph.nodes) {
    for (const TensorId id : node.inputs) {
      if (id != kNoTensor && reads[id] == 1) links_[id] = {writers[id], &node};
    }
    for (const TensorId id : node.outputs) writers[id] = &node;
  }
}

}  // namespace nnhal
