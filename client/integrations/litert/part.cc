#include "client/integrations/litert/part.h"

#include <set>

#include "client/import/tflite/lowering.h"
#include "client/import/tflite/tensors.h"
#include "hal/base/status.h"

namespace nnhal::delegate {

Part MakePart(const tflite::SourceGraph& graph, const ConstantSources& sources,
              std::span<const int32_t> nodes, std::span<const int32_t> results) {
  std::set<int32_t> all(nodes.begin(), nodes.end());
  std::vector<int32_t> unvisited(nodes.begin(), nodes.end());
  while (!unvisited.empty()) {
    const tflite::Node& node = graph.nodes[unvisited.back()];
    unvisited.pop_back();
    for (const int32_t input : node.inputs) {
      if (input == tflite::kNoTensor || sources[input] == kNoNode) continue;
      if (all.insert(sources[input]).second) unvisited.push_back(sources[input]);
    }
  }

  Part part = {.nodes = {all.begin(), all.end()}, .outputs = {results.begin(), results.end()}};
  std::set<int32_t> known = {tflite::kNoTensor};
  for (const int32_t index : part.nodes) {
    const tflite::Node& node = graph.nodes[index];
    for (const int32_t input : node.inputs) {
      // An empty tensor is an input too, since the program may yet resize it.
      if (!known.insert(input).second || tflite::HasData(graph.tensors[input])) continue;
      part.inputs.push_back(input);
      if (graph.tensors[input].is_variable) part.outputs.push_back(input);
    }
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  return part;
}

absl::StatusOr<ValidatedModel> LowerPart(const tflite::SourceGraph& graph, const Part& part,
                                         std::span<const DeclaredShape> shapes) {
  NNHAL_ASSIGN_OR_RETURN(
      const LoadedModel lowered,
      tflite::LowerNodes({&graph, 1}, part.nodes, part.inputs, part.outputs, shapes));
  return lowered.model;
}

}  // namespace nnhal::delegate
