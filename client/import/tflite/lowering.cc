#include "client/import/tflite/lowering.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "client/import/tflite/graph_lowering.h"
#include "client/import/tflite/tensors.h"
#include "hal/model/elements.h"

namespace nnhal::tflite {

// The main graph, with what its caller must know of the model's inputs and outputs.
class MainLowering {
 public:
  MainLowering(std::span<const SourceGraph> graphs, Resources* resources, size_t main_graph = 0)
      : import_{graphs}, graph_(import_, graphs[main_graph], model_, resources) {}

  GraphLowering& graph() { return graph_; }
  Emitter emitter() { return {model_, import_.budget}; }

  // An empty `shape` stands for the tensor's own.
  absl::Status AddInput(int32_t index, const Dimensions& shape = {}, bool is_exact = false) {
    NNHAL_RETURN_IF_ERROR(graph_.CheckWritable(index));
    const Tensor& tensor = graph_.source().tensors[index];
    NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeTensor(tensor));
    if (info.channels() != nullptr) return Unsupported("an input cannot have a scale per channel");
    const Dimensions signature = SignatureOf(tensor);
    if (!shape.empty()) {
      const DeclaredShape allowed = signature.empty() ? info.shape() : DeclaredShape{signature};
      if (!Satisfies(shape, allowed)) {
        return InvalidArgument("the shape must suit ", ShapeText(allowed.dimensions), ", got ",
                               ShapeText(shape));
      }
      if (!signature.empty()) info = is_exact ? info.WithExactShape(shape) : info.WithShape(shape);
    }
    NNHAL_RETURN_IF_ERROR(ValidateOperandInfo(info));
    const Binding binding = {model_.builder.Input(std::move(info))};
    graph_.Bind(index, binding);
    inputs_.emplace_back(Describe(tensor, binding)).signature = signature;
    return absl::OkStatus();
  }

  absl::Status AddOutput(int32_t index) {
    NNHAL_ASSIGN_OR_RETURN(const Binding binding, graph_.Read(index));
    return AddOutput(graph_.source().tensors[index], binding);
  }

  absl::Status AddOutput(const Tensor& tensor, const Binding& binding) {
    const ModelBuilder::Checkpoint checkpoint = model_.builder.Mark();
    emitter().Output(binding.operand);
    absl::Status status = model_.builder.status();
    if (status.ok()) {
      outputs_.push_back(Describe(tensor, binding));
    } else {
      emitter().RollBack(checkpoint);
    }
    return status;
  }

  absl::StatusOr<LoadedModel> Build(const std::shared_ptr<const Memory>& file = nullptr) const {
    NNHAL_ASSIGN_OR_RETURN(ValidatedModel model, model_.builder.Build(file));
    return LoadedModel{std::move(model), inputs_, outputs_};
  }

 private:
  static SourceOperand Describe(const Tensor& tensor, const Binding& binding) {
    return {.name = ShortName(tensor),
            .detection = binding.detection,
            .class_count = binding.class_count};
  }

  Import import_;
  PartialModel model_;
  GraphLowering graph_;
  std::vector<SourceOperand> inputs_;
  std::vector<SourceOperand> outputs_;
};

namespace {

std::vector<int32_t> CalleesOf(const Node& node) {
  const std::string_view name = BuiltinName(node.builtin);
  const Options& options = node.options;
  if (name == "IF") return {options.then_graph, options.else_graph};
  if (name == "WHILE") return {options.condition_graph, options.body_graph};
  if (name == "CALL_ONCE" || name == "STABLEHLO_COMPOSITE") return {options.body_graph};
  return {};
}

// "unsupported operators RFFT2D, UNIQUE", or nothing. Other signatures' operators do not count.
std::string ListMissingOperators(std::span<const SourceGraph> graphs, const SourceGraph& main) {
  constexpr size_t kMostListed = 256;  // More than there are builtins.
  std::set<std::string> names;
  std::set<int32_t> called;
  std::vector<const SourceGraph*> reached = {&main};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Node& node : reached[i]->nodes) {
      if (!IsImported(node) && names.size() < kMostListed) names.insert(OperatorName(node));
      for (const int32_t callee : CalleesOf(node)) {
        if (callee >= 0 && callee < std::ssize(graphs) && called.insert(callee).second) {
          reached.push_back(&graphs[callee]);
        }
      }
    }
  }
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  if (list.empty()) return list;
  return Text("unsupported operator", names.size() > 1 ? "s " : " ", list);
}

absl::Status AddAllInputs(MainLowering& main, const ImportOptions& options) {
  const std::vector<Dimensions>& shapes = options.input_shapes;
  const std::vector<int32_t>& inputs = main.graph().source().inputs;
  if (!shapes.empty() && shapes.size() != inputs.size()) {
    return InvalidArgument("the model has ", Counted(std::ssize(inputs), "input"), ", got ",
                           Counted(std::ssize(shapes), "shape"));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(main.AddInput(inputs[i], shapes.empty() ? Dimensions() : shapes[i],
                                        options.shapes_are_exact),
                          "input ", i);
  }
  return absl::OkStatus();
}

// Carries on past a node that is declined, so that one message can tell all that is missing.
absl::Status AddAllNodes(std::span<const SourceGraph> graphs, MainLowering& main) {
  const SourceGraph& graph = main.graph().source();
  bool any_declined = false;
  std::set<int32_t> declined_builtins;
  std::string reasons;
  const auto is_ready = [&](int32_t input) {
    return input == kNoTensor || main.graph().IsAvailable(input);
  };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    // One reason for each operator is enough, and none that merely follows from an earlier one.
    if (IsImported(node) && !declined_builtins.contains(node.builtin) &&
        (!any_declined || std::ranges::all_of(node.inputs, is_ready))) {
      const absl::Status status = main.graph().AddNode(node);
      if (status.ok()) continue;
      declined_builtins.insert(node.builtin);
      reasons += Text("; node ", i, " (", OperatorName(node), "): ", status.message());
    }
    any_declined = true;
    for (const int32_t output : node.outputs) {
      const bool has_shape =
          output >= 0 && output < std::ssize(graph.tensors) && !graph.tensors[output].shape.empty();
      if (has_shape) main.AddInput(output).IgnoreError();
    }
  }
  if (!any_declined) return absl::OkStatus();
  const std::string missing = ListMissingOperators(graphs, graph);
  return Unsupported(missing.empty() ? reasons.substr(2) : missing + reasons);
}

std::set<std::string> FindAssignedResources(const SourceGraph& graph) {
  std::map<int32_t, const Node*> handles;  // By tensor. An entry is used once.
  std::set<std::string> assigned;
  for (const Node& node : graph.nodes) {
    const std::string_view builtin = BuiltinName(node.builtin);
    if (builtin == "VAR_HANDLE" && !node.outputs.empty()) handles[node.outputs[0]] = &node;
    if (builtin != "ASSIGN_VARIABLE" || node.inputs.empty()) continue;
    if (const auto handle = handles.extract(node.inputs[0])) {
      assigned.insert(ResourceName(*handle.mapped()));
    }
  }
  return assigned;
}

std::vector<int32_t> FindVariableTensors(const SourceGraph& graph) {
  std::set<int32_t> variables;
  for (const Node& node : graph.nodes) {
    for (const int32_t input : node.inputs) {
      if (input >= 0 && input < std::ssize(graph.tensors) && graph.tensors[input].is_variable) {
        variables.insert(input);
      }
    }
  }
  for (const int32_t input : graph.inputs) variables.erase(input);
  return {variables.begin(), variables.end()};
}

absl::StatusOr<StateVariable> DescribeVariable(const Tensor& tensor, Emitter emitter) {
  NNHAL_ASSIGN_OR_RETURN(const OperandInfo info, DescribeTensor(tensor));
  const OperandId initial = emitter.Constant(info, {InitialValue(info)});
  NNHAL_RETURN_IF_ERROR(emitter.status());
  const std::span<const std::byte> bytes = emitter.builder().ConstantBytes(initial);
  return StateVariable{ShortName(tensor), {info, {bytes.begin(), bytes.end()}}};
}

}  // namespace

absl::StatusOr<LoadedModel> LowerModel(std::span<const SourceGraph> graphs,
                                       const ImportOptions& options,
                                       const std::shared_ptr<const Memory>& file,
                                       size_t main_graph) {
  if (main_graph >= graphs.size()) return InvalidArgument("there is no graph ", main_graph);
  const SourceGraph& graph = graphs[main_graph];
  Resources resources = {.assigned = FindAssignedResources(graph),
                         .expose_state = options.expose_state};
  MainLowering main(graphs, &resources, main_graph);
  if (const absl::Status status = AddAllInputs(main, options); !status.ok()) {
    const std::string missing = ListMissingOperators(graphs, graph);
    return missing.empty() ? status : Unsupported(missing, "; ", status.message());
  }
  const std::vector<int32_t> variables = FindVariableTensors(graph);
  std::vector<StateVariable> state;
  for (const int32_t tensor : variables) {
    NNHAL_ASSIGN_OR_RETURN(state.emplace_back(),
                           DescribeVariable(graph.tensors[tensor], main.emitter()), "tensor ",
                           tensor);
    if (options.expose_state) NNHAL_RETURN_IF_ERROR(main.AddInput(tensor), "tensor ", tensor);
  }
  NNHAL_RETURN_IF_ERROR(AddAllNodes(graphs, main));
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(main.AddOutput(graph.outputs[i]), "output ", i);
  }
  if (options.expose_state) {
    for (const int32_t tensor : variables) NNHAL_RETURN_IF_ERROR(main.AddOutput(tensor));
    for (const StateVariable& variable : resources.state) {
      NNHAL_RETURN_IF_ERROR(
          main.AddOutput({.name = variable.name}, resources.values[variable.name]));
    }
  }
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded, main.Build(file));
  if (options.expose_state) {  // CALL_ONCE has added an input for each.
    loaded.inputs.insert(loaded.inputs.end(), loaded.outputs.end() - std::ssize(resources.state),
                         loaded.outputs.end());
  }
  std::ranges::move(resources.state, std::back_inserter(state));
  loaded.state = std::move(state);
  loaded.state_is_exposed = options.expose_state;
  return loaded;
}

std::vector<std::string_view> ImportedBuiltins() { return ImportedBuiltinNames(); }

absl::StatusOr<LoadedModel> LowerNodes(std::span<const SourceGraph> graphs,
                                       std::span<const int32_t> nodes,
                                       std::span<const int32_t> inputs,
                                       std::span<const int32_t> outputs) {
  if (graphs.empty()) return InvalidArgument("there is no graph");
  const std::vector<Node>& all = graphs.front().nodes;
  MainLowering main(graphs, nullptr);
  for (size_t i = 0; i < inputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(main.AddInput(inputs[i]), "input ", i);
  }
  for (const int32_t i : nodes) {
    if (i < 0 || i >= std::ssize(all)) return InvalidArgument("there is no node ", i);
    NNHAL_RETURN_IF_ERROR(main.graph().AddNode(all[i]), "node ", i, " (", OperatorName(all[i]),
                          ")");
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(main.AddOutput(outputs[i]), "output ", i);
  }
  return main.Build();
}

Lowering::Lowering(const SourceGraph& source) : Lowering(std::span(&source, 1)) {}
Lowering::Lowering(std::span<const SourceGraph> graphs)
    : main_(std::make_unique<MainLowering>(graphs, nullptr)) {}
Lowering::Lowering(Lowering&&) noexcept = default;
Lowering::~Lowering() = default;

absl::Status Lowering::AddInput(int32_t tensor) { return main_->AddInput(tensor); }
absl::Status Lowering::AddNode(const Node& node) { return main_->graph().AddNode(node); }
absl::Status Lowering::AddOutput(int32_t tensor) { return main_->AddOutput(tensor); }
bool Lowering::IsAvailable(int32_t tensor) const { return main_->graph().IsAvailable(tensor); }
absl::StatusOr<LoadedModel> Lowering::Build() const { return main_->Build(); }

}  // namespace nnhal::tflite
