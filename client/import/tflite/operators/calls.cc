#include "client/import/tflite/operators/calls.h"

namespace nnhal::tflite {
namespace {

// The graph is not the file's, so an error does not name a node of it.
absl::StatusOr<std::vector<Binding>> LowerNodeGraph(NodeLowering& node, const SourceGraph& graph,
                                                    std::span<const Binding> inputs,
                                                    PartialModel& model, Resources* resources) {
  NNHAL_RETURN_IF_ERROR(node.status());
  NNHAL_ASSIGN_OR_RETURN(GraphLowering callee, node.graph().Callee(graph, model, resources));
  for (size_t i = 0; i < inputs.size(); ++i) callee.Bind(graph.inputs[i], inputs[i]);
  NNHAL_RETURN_IF_ERROR(callee.AddNode(graph.nodes[0]));
  std::vector<Binding> outputs;
  outputs.reserve(graph.outputs.size());
  for (const int32_t output : graph.outputs) outputs.push_back(*callee.Find(output));
  return outputs;
}

}  // namespace

std::vector<Binding> InputBindings(NodeLowering& node, size_t first) {
  std::vector<Binding> inputs;
  for (size_t i = first; i < node.input_count(); ++i) inputs.push_back(node.InputBinding(i));
  return inputs;
}

absl::StatusOr<std::vector<Binding>> CallInline(NodeLowering& node, int32_t graph,
                                                std::span<const Binding> inputs) {
  NNHAL_RETURN_IF_ERROR(node.status());
  const GraphLowering& caller = node.graph();
  NNHAL_ASSIGN_OR_RETURN(GraphLowering callee,
                         caller.Callee(graph, caller.model(), caller.resources()));
  NNHAL_ASSIGN_OR_RETURN(std::vector<Binding> outputs, callee.Call(inputs), "graph ", graph);
  return outputs;
}

SourceGraph GraphOfNode(NodeLowering& node) {
  SourceGraph graph = {.nodes = {node.source()}};
  const auto copy = [&](std::vector<int32_t>& tensors, std::vector<int32_t>& listed) {
    for (int32_t& index : tensors) {
      if (index == kNoTensor) continue;
      const Tensor& tensor = node.graph().source().tensors[index];
      // A node may list one large tensor any number of times.
      node.Spend(std::ssize(tensor.shape) + std::ssize(tensor.signature) +
                 std::ssize(tensor.quantization.scales) +
                 std::ssize(tensor.quantization.zero_points));
      index = listed.emplace_back(graph.tensors.size());
      graph.tensors.emplace_back();
      if (!node.status().ok()) continue;
      graph.tensors.back() = {.type = tensor.type,
                              .shape = tensor.shape,
                              .quantization = tensor.quantization,
                              .signature = tensor.signature,
                              .has_rank = tensor.has_rank};
    }
  };
  copy(graph.nodes[0].inputs, graph.inputs);
  copy(graph.nodes[0].outputs, graph.outputs);
  return graph;
}

absl::StatusOr<std::vector<Binding>> CallNodeInline(NodeLowering& node, const SourceGraph& graph,
                                                    std::span<const Binding> inputs) {
  return LowerNodeGraph(node, graph, inputs, node.graph().model(), node.graph().resources());
}

VariableUse FindVariableUse(NodeLowering& node, const std::vector<int32_t>& graphs,
                            std::span<const Binding> inputs) {
  VariableUse all;
  if (node.graph().resources() == nullptr) return all;
  Handles handles;
  for (const Binding& input : inputs) handles.push_back(input.resource);
  for (const int32_t graph : graphs) {
    VariableUse use =
        FindVariableUse(node.graph().graphs(), graph, handles, node.graph().budget().steps);
    all.used.merge(use.used);
    all.assigned.merge(use.assigned);
  }
  node.Spend(1);  // It fails if the search was cut short.
  return all;
}

SubgraphArguments MakeArguments(NodeLowering& node, std::span<const Binding> inputs,
                                const std::set<std::string>& variables) {
  SubgraphArguments arguments;
  for (const Binding& input : inputs) arguments.push_back({input});
  for (const std::string& name : variables) {
    const std::map<std::string, Binding>& values = node.graph().resources()->values;
    if (const auto found = values.find(name); found != values.end()) {
      arguments.push_back({found->second, name});
    }
  }
  return arguments;
}

SubgraphLowering::SubgraphLowering(NodeLowering& node, Region& region,
                                   const SubgraphArguments& arguments,
                                   std::span<const size_t> carried, const Operands& values)
    : node_(node), model_(region.model()), arguments_(arguments.size()) {
  node.Spend(std::ssize(arguments));
  for (size_t i = 0; i < carried.size(); ++i) arguments_[carried[i]].operand = values[i];
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [outer, variable] = arguments[i];
    Binding& inner = arguments_[i];
    inner.resource = outer.resource;
    if (!outer.resource && inner.operand.index < 0) inner.operand = region.Capture(outer.operand);
    if (variable) resources_.values[*variable] = inner;
  }
}

absl::StatusOr<std::vector<Binding>> SubgraphLowering::Call(int32_t graph,
                                                            std::span<const Binding> inputs,
                                                            size_t output_count) {
  NNHAL_RETURN_IF_ERROR(node_.status());
  const GraphLowering& caller = node_.graph();
  NNHAL_ASSIGN_OR_RETURN(
      GraphLowering callee,
      caller.Callee(graph, model_, caller.resources() != nullptr ? &resources_ : nullptr));
  NNHAL_ASSIGN_OR_RETURN(std::vector<Binding> outputs, callee.Call(inputs), "graph ", graph);
  if (outputs.size() == output_count) return outputs;
  return InvalidArgument("its graph needs ", Counted(output_count, "output"), ", got ",
                         outputs.size());
}

absl::StatusOr<std::vector<Binding>> SubgraphLowering::CallNode(const SourceGraph& graph,
                                                                std::span<const Binding> inputs) {
  return LowerNodeGraph(node_, graph, inputs, model_,
                        node_.graph().resources() != nullptr ? &resources_ : nullptr);
}

}  // namespace nnhal::tflite
