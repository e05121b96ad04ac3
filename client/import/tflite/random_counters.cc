#include "client/import/tflite/random_counters.h"

#include "hal/base/text.h"

namespace nnhal::tflite {

void AddRandomCounters(SourceFile& file) {
  int count = 0;
  for (SourceGraph& graph : file.graphs) {
    for (Node& node : graph.nodes) {
      const std::string_view name = BuiltinName(node.builtin);
      const bool draws = name == "MULTINOMIAL" || name.starts_with("RANDOM_");
      if (!draws || (node.options.seed == 0 && node.options.second_seed == 0)) continue;
      node.inputs.push_back(static_cast<int32_t>(graph.tensors.size()));
      graph.tensors.push_back({.type = TensorType::kInt64,
                               .shape = {1},
                               .name = Text("random_counter_", count++),
                               .has_rank = true,
                               .is_variable = true});
    }
  }
}

}  // namespace nnhal::tflite
