#include "client/import/tflite/variable_use.h"

#include <algorithm>
#include <map>
#include <utility>

#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::tflite {
namespace {

// The handles among the tensors of one graph.
class HandleTable {
 public:
  void Set(std::span<const int32_t> tensors, const Handles& handles) {
    for (size_t i = 0; i < std::min(tensors.size(), handles.size()); ++i) {
      if (const std::optional<std::string>& name = handles[i]) names_[tensors[i]] = *name;
    }
  }

  Handles Get(std::span<const int32_t> tensors) const {
    Handles handles(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (const auto found = names_.find(tensors[i]); found != names_.end()) {
        handles[i] = found->second;
      }
    }
    return handles;
  }

 private:
  std::map<int32_t, std::string> names_;
};

bool MayUseVariables(const Node& node) {
  const std::string_view builtin = BuiltinName(node.builtin);
  return builtin == "VAR_HANDLE" || builtin == "READ_VARIABLE" || builtin == "ASSIGN_VARIABLE" ||
         (builtin != "CALL_ONCE" && !CalleesOf(node).empty());
}

struct Search {
  // Gives the handles among the graph's outputs.
  Handles Visit(int32_t index, const Handles& inputs, int depth) {
    if (index < 0 || index >= std::ssize(graphs) || depth > kMaxSubgraphDepth) return {};
    const SourceGraph& graph = graphs[index];
    steps -= std::ssize(inputs) + std::ssize(graph.outputs);
    const auto [call, is_new] = calls.try_emplace({index, inputs});
    if (!is_new) return call->second;
    HandleTable table;
    table.Set(graph.inputs, inputs);
    for (const Node& node : graph.nodes) {
      if (--steps < 0) return {};
      if (!MayUseVariables(node)) continue;
      steps -= std::ssize(node.inputs);
      table.Set(node.outputs, Visit(graph, node, table.Get(node.inputs), depth));
    }
    return call->second = table.Get(graph.outputs);
  }

  Handles Visit(const SourceGraph& graph, const Node& node, Handles inputs, int depth) {
    const std::string_view builtin = BuiltinName(node.builtin);
    if (builtin == "VAR_HANDLE") {
      absl::StatusOr<std::string> name = ResourceName(node);
      return name.ok() ? Handles{*std::move(name)} : Handles();
    }
    const bool assigns = builtin == "ASSIGN_VARIABLE";
    if ((assigns || builtin == "READ_VARIABLE") && !inputs.empty() && inputs[0]) {
      use.used.insert(*inputs[0]);
      if (assigns) use.assigned.insert(*inputs[0]);
      const std::vector<int32_t>& tensors = assigns ? node.inputs : node.outputs;
      if (!tensors.empty() && tensors.back() >= 0 && tensors.back() < std::ssize(graph.tensors)) {
        use.values.emplace(*inputs[0], &graph.tensors[tensors.back()]);
      }
    }
    if ((builtin == "IF" || builtin == "STABLEHLO_CASE") && !inputs.empty())
      inputs.erase(inputs.begin());
    Handles outputs;
    for (const int32_t callee : CalleesOf(node)) outputs = Visit(callee, inputs, depth + 1);
    return outputs;
  }

  std::span<const SourceGraph> graphs;
  int64_t& steps;
  VariableUse use;
  std::map<std::pair<int32_t, Handles>, Handles> calls;  // Those that have been visited.
};

}  // namespace

absl::StatusOr<std::string> ResourceName(const Node& handle) {
  constexpr size_t kLongestName = 1024;
  const Options& options = handle.options;
  if (options.container.size() + options.shared_name.size() > kLongestName) {
    return InvalidArgument("the name is above the limit of ", kLongestName, " bytes");
  }
  return options.container.empty() ? options.shared_name
                                   : Text(options.container, "/", options.shared_name);
}

VariableUse FindVariableUse(std::span<const SourceGraph> graphs, int32_t graph,
                            const Handles& inputs, int64_t& steps) {
  Search search = {graphs, steps};
  search.Visit(graph, inputs, 0);
  return std::move(search.use);
}

}  // namespace nnhal::tflite
