#include "driver/loops/unroll.h"

#include <utility>

#include "hal/base/checkpoint.h"

namespace nnhal::driver::loops {

UnrolledGraph Unroll(const Graph& pass, std::span<const Port> ports, int64_t passes) {
  Graph graph = {.relax_float32_to_float16 = pass.relax_float32_to_float16, .hints = pass.hints};
  std::vector<UnrolledGraph::Source> inputs;
  std::vector<UnrolledGraph::Source> outputs;
  std::vector<TensorId> before;  // The copies of `pass`'s tensors in the last round.
  for (int64_t round = 0; round < passes; ++round) {
    std::vector<TensorId> copies(pass.tensors.size(), kNoTensor);
    const auto copy_of = [&](TensorId id) {
      if (id == kNoTensor || copies[id] != kNoTensor) return id == kNoTensor ? id : copies[id];
      if (round > 0 && pass.tensors[id].constant != nullptr) return copies[id] = before[id];
      graph.tensors.push_back(pass.tensors[id]);
      return copies[id] = std::ssize(graph.tensors) - 1;
    };
    int32_t port = 0;
    for (const TensorId id : pass.inputs) {
      const auto [moves, fed_by] = ports[port];
      if (round == 0 || moves) {
        graph.inputs.push_back(copy_of(id));
        inputs.push_back({port, round});
      } else {
        copies[id] = before[fed_by < 0 ? id : pass.outputs[fed_by]];
      }
      ++port;
    }
    for (Node node : pass.nodes) {
      Checkpoint(200);
      for (TensorId& id : node.inputs) id = copy_of(id);
      for (TensorId& id : node.outputs) id = copy_of(id);
      graph.nodes.push_back(std::move(node));
    }
    for (const TensorId id : pass.outputs) {
      const TensorId copy = copy_of(id);  // An empty one has no node.
      if (ports[port].moves || round + 1 == passes) {
        graph.outputs.push_back(copy);
        outputs.push_back({port, round});
      }
      ++port;
    }
    before = std::move(copies);
  }
  inputs.insert(inputs.end(), outputs.begin(), outputs.end());
  return {std::move(graph), std::move(inputs)};
}

}  // namespace nnhal::driver::loops
