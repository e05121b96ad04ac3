#include "client/integrations/onnxruntime/dataflow.h"

#include <algorithm>

namespace nnhal::provider {

std::vector<std::string_view> ValuesReadBy(const onnx::Node& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  names.insert(names.end(), node.captures.begin(), node.captures.end());
  std::erase(names, "");
  return names;
}

Dataflow::Dataflow(const onnx::Graph& graph)
    : graph_(graph), before_(graph.nodes.size()), after_(graph.nodes.size()) {
  for (const onnx::Tensor& tensor : graph.initializers) values_[tensor.name].is_constant = true;
  for (const onnx::ValueInfo& output : graph.outputs) values_[output.name].is_output = true;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string_view name : ValuesReadBy(graph.nodes[node])) {
      Value& value = values_[name];
      value.readers.push_back(node);
      if (!value.writer) continue;
      before_[node].push_back(*value.writer);
      after_[*value.writer].push_back(node);
    }
    for (const std::string& name : graph.nodes[node].outputs) values_[name].writer = node;
  }
}

std::vector<std::string_view> Dataflow::OutputsOf(const Part& part) const {
  const auto is_outside = [&](size_t node) { return !std::ranges::binary_search(part, node); };
  std::vector<std::string_view> names;
  for (const size_t node : part) {
    for (const std::string& name : graph_.nodes[node].outputs) {
      const Value& value = values_.at(name);
      if (value.is_output || std::ranges::any_of(value.readers, is_outside)) names.push_back(name);
    }
  }
  return names;
}

}  // namespace nnhal::provider
