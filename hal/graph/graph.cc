#include "hal/graph/graph.h"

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

}  // namespace nnhal
