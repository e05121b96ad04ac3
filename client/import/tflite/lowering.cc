#include "client/import/tflite/lowering.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>

#include "client/import/common/input_shapes.h"
#include "client/import/common/shape_inference.h"
#include "client/import/common/suspects.h"
#include "client/import/tflite/graph_lowering.h"
#include "client/import/tflite/input_shapes.h"
#include "client/import/tflite/tensors.h"
#include "client/import/tflite/variable_plan.h"
#include "hal/model/elements.h"
#include "hal/validation/names.h"

namespace nnhal::tflite {

// The main graph, with what its caller must know of the model's inputs and outputs.
class MainLowering {
 public:
  MainLowering(std::span<const SourceGraph> graphs, Resources* resources, size_t main_graph = 0,
               Trust trust = Trust::kRanks)
      : import_{.graphs = graphs, .trust = trust},
        graph_(import_, graphs[main_graph], model_, resources) {}

  GraphLowering& graph() { return graph_; }
  Emitter emitter() { return {model_, import_.budget}; }

  // By default it has the tensor's shape, in which the sizes that may vary are open.
  absl::Status AddInput(int32_t index, const std::optional<DeclaredShape>& shape = std::nullopt) {
    NNHAL_RETURN_IF_ERROR(graph_.CheckWritable(index));
    const Tensor& tensor = graph_.source().tensors[index];
    NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeTensor(tensor));
    if (info.channels() != nullptr) return Unsupported("an input cannot have a scale per channel");
    const DeclaredShape own_shape = info.shape();
    info = info.WithDeclaredShape(shape.value_or(OpenShapeOf(tensor)));
    NNHAL_RETURN_IF_ERROR(ValidateOperandInfo(info));
    const Binding binding = {model_.builder.Input(info)};
    graph_.Bind(index, binding);
    inputs_.emplace_back(Describe(tensor, binding)).signature = SignatureOf(tensor);
    const bool is_resized = shape && IsFullyKnown(info) && shape != own_shape;
    suspects_.push_back({SuspectLabel("tensor", index, tensor.name), is_resized});
    return absl::OkStatus();
  }

  // One of the graph's own, which callers know by `name`.
  absl::Status AddInput(int32_t index, const DeclaredShape& shape, const std::string& name) {
    NNHAL_RETURN_IF_ERROR(AddInput(index, shape));
    inputs_.back().name = name;
    suspects_.back().label = SuspectLabel("input", std::ssize(inputs_) - 1, name);
    return absl::OkStatus();
  }

  // For the input that Resources::AddState has added.
  void ListStateInput(const std::string& name) {
    inputs_.push_back({.name = name, .tensor_name = name});
    suspects_.push_back({"variable " + importer::QuotedTail(name)});
  }

  absl::Status AddOutput(const NamedTensor& output) {
    NNHAL_RETURN_IF_ERROR(AddOutput(output.tensor));
    outputs_.back().name = output.name;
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
    const auto finish = [this](Model& model) { importer::NameSuspects(suspects_, model); };
    NNHAL_ASSIGN_OR_RETURN(ValidatedModel model, model_.builder.Build(file, finish));
    return LoadedModel{std::move(model), inputs_, outputs_};
  }

 private:
  static SourceOperand Describe(const Tensor& tensor, const Binding& binding) {
    return {.name = ShortName(tensor),
            .detection = binding.detection,
            .class_count = binding.class_count,
            .tensor_name = ShortName(tensor),
            .is_complex = IsComplex(tensor)};
  }

  // A name is enough. Callers number the inputs that state leaves them in their own way.
  static std::string SuspectLabel(std::string_view noun, int64_t number, std::string_view name) {
    return Text(noun, " ", name.empty() ? Text(number) : importer::QuotedTail(name));
  }

  Import import_;
  PartialModel model_;
  GraphLowering graph_;
  std::vector<SourceOperand> inputs_;
  std::vector<importer::Suspect> suspects_;  // By input.
  std::vector<SourceOperand> outputs_;
};

namespace {

// "unsupported operators RFFT2D, UNIQUE", or nothing. Other signatures' operators do not count.
std::string ListMissingOperators(std::span<const SourceGraph> graphs, const SourceGraph& main) {
  const std::set<std::string> names = MissingOperators(graphs, main);
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  if (list.empty()) return list;
  return Text("unsupported operator", names.size() > 1 ? "s " : " ", list);
}

// A fault of the inputs comes after the operators that are missing, which matter more.
absl::Status AfterMissingOperators(std::span<const SourceGraph> graphs, const SourceGraph& main,
                                   const absl::Status& fault) {
  const std::string missing = ListMissingOperators(graphs, main);
  return missing.empty() ? fault : Unsupported(missing, "; ", fault.message());
}

// Carries on past a node that is declined, so that one message can tell all that is missing.
// `overrides` describes the shapes that the caller chose, which a node's fault is blamed on.
absl::Status AddAllNodes(std::span<const SourceGraph> graphs, MainLowering& main,
                         const std::string& overrides) {
  const SourceGraph& graph = main.graph().source();
  bool any_declined = false;
  std::set<int32_t> declined_builtins;
  std::string reasons;
  const auto is_ready = [&](int32_t input) {
    return input == kNoTensor || main.graph().IsAvailable(input);
  };
  // What follows a declined node has only the file's shapes to go by, and those may be stale.
  std::set<int32_t> guessed;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool follows =
        std::ranges::any_of(node.inputs, [&](int32_t input) { return guessed.contains(input); });
    if (follows) guessed.insert(node.outputs.begin(), node.outputs.end());
    // One reason for each operator is enough, and none that merely follows from an earlier one.
    if (IsImported(node) && !declined_builtins.contains(node.builtin) &&
        (!any_declined || std::ranges::all_of(node.inputs, is_ready))) {
      const absl::Status status = main.graph().AddNode(node);
      if (status.ok()) continue;
      const std::string reason = Text(NodeLabel(graph, i), ": ", status.message());
      if (!any_declined && !overrides.empty() && absl::IsInvalidArgument(status)) {
        return AfterMissingOperators(
            graphs, graph, InvalidArgument("the graph cannot take ", overrides, ": ", reason));
      }
      if (!follows || !absl::IsInvalidArgument(status)) {
        declined_builtins.insert(node.builtin);
        reasons += "; " + reason;
      }
    }
    any_declined = true;
    guessed.insert(node.outputs.begin(), node.outputs.end());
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

// What is the same each time that a file's graph is lowered.
struct Job {
  std::span<const SourceGraph> graphs;
  const EntryPoint& entry;
  std::span<const DeclaredInput> inputs;
  const ImportOptions& options;
  const std::shared_ptr<const Memory>& file;
  VariablePlan variables;
  int64_t steps_spent = 0;  // On that plan.

  const SourceGraph& graph() const { return graphs[entry.graph]; }
};

// The state that the graph does not begin with a CALL_ONCE of its own for.
absl::Status AddSharedState(const Job& job, MainLowering& main, Resources& resources) {
  for (const auto& [name, like] : job.variables.uninitialized) {
    NNHAL_ASSIGN_OR_RETURN(const OperandInfo info, DescribeTensor(*like), "variable ",
                           Quoted(name));
    const auto [shape, is_new] = resources.state_shapes.try_emplace(name, OpenShapeOf(*like));
    shape->second = EitherShape(shape->second, OpenShapeOf(*like));
    resources.AddState({.name = name, .initial = {info}, .has_initial = false},
                       main.emitter().builder());
  }
  if (const Node* initializer = job.variables.borrowed_initializer) {
    NNHAL_RETURN_IF_ERROR(main.graph().AddNode(*initializer), "another signature's CALL_ONCE");
  }
  return main.emitter().status();
}

// Of those that have no first value, only the ones that a run looks at need to be set before it.
void MarkUnread(LoadedModel& loaded) {
  const Subgraph& main = loaded.model->main;
  std::vector<bool> is_read(main.operands.size());
  for (const Operation& operation : main.operations) {
    for (const int32_t input : operation.inputs) is_read[input] = true;
  }
  auto input = main.inputs.end() - std::ssize(loaded.state);
  for (StateVariable& variable : loaded.state) variable.is_read = is_read[*input++];
}

absl::StatusOr<LoadedModel> LowerOnce(const Job& job, std::span<const DeclaredShape> shapes,
                                      const StateShapes& state_shapes) {
  const SourceGraph& graph = job.graph();
  const bool expose_state = job.options.expose_state;
  const bool share_state = expose_state && job.options.share_state;
  Resources resources = {.varying = job.variables.initialized,
                         .expose_state = expose_state,
                         .state_shapes = state_shapes};
  MainLowering main(job.graphs, &resources, job.entry.graph, TrustAt(job.inputs, shapes));
  main.emitter().Spend(job.steps_spent);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string& name = job.inputs[i].name;
    const absl::Status status = main.AddInput(graph.inputs[i], shapes[i], name);
    if (status.ok()) continue;
    return AfterMissingOperators(job.graphs, graph, WithContext(status, InputLabel(i, name)));
  }
  const std::vector<int32_t> variables = FindVariableTensors(graph);
  std::vector<StateVariable> state;
  for (const int32_t tensor : variables) {
    NNHAL_ASSIGN_OR_RETURN(state.emplace_back(),
                           DescribeVariable(graph.tensors[tensor], main.emitter()), "tensor ",
                           tensor);
    if (!expose_state) continue;
    NNHAL_RETURN_IF_ERROR(main.AddInput(tensor, state.back().initial.info.shape()), "tensor ",
                          tensor);
  }
  NNHAL_RETURN_IF_ERROR(AddSharedState(job, main, resources));
  NNHAL_RETURN_IF_ERROR(
      AddAllNodes(job.graphs, main, importer::DescribeOverrides(job.inputs, shapes)));
  const std::vector<NamedTensor> outputs = OutputsOf(graph, job.entry);
  for (size_t i = 0; i < outputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(main.AddOutput(outputs[i]), "output ", i);
  }
  if (expose_state) {
    for (const int32_t tensor : variables) NNHAL_RETURN_IF_ERROR(main.AddOutput(tensor));
    for (StateVariable& variable : resources.state) {
      main.ListStateInput(variable.name);
      if (share_state) variable.shared_name = "variable " + variable.name;
      variable.is_written = job.variables.written.contains(variable.name);
      if (!variable.is_written) continue;
      NNHAL_RETURN_IF_ERROR(
          main.AddOutput({.name = variable.name}, resources.values[variable.name]));
    }
  }
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded, main.Build(job.file));
  std::ranges::move(resources.state, std::back_inserter(state));
  loaded.state = std::move(state);
  loaded.state_is_exposed = expose_state;
  if (share_state) MarkUnread(loaded);
  return loaded;
}

// One run's state is the next one's input. So where a run may change the shape of a variable, the
// graph is lowered again with those sizes open.
absl::StatusOr<LoadedModel> LowerAt(const Job& job, std::span<const DeclaredShape> shapes) {
  constexpr int kMostRounds = 8;
  StateShapes state_shapes = job.variables.shapes;
  for (int round = 1;; ++round) {
    NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded, LowerOnce(job, shapes, state_shapes));
    if (!job.options.expose_state) return loaded;
    auto input = loaded.model.interface()->inputs.rbegin();
    auto output = loaded.model.interface()->outputs.rbegin();
    bool is_settled = true;
    for (const StateVariable& variable : std::views::reverse(loaded.state)) {
      const DeclaredShape taken = input++->shape();
      if (!variable.is_written) continue;
      const DeclaredShape either = EitherShape(taken, output++->shape());
      if (either == taken) continue;
      state_shapes[variable.name] = either;
      is_settled = false;
    }
    if (is_settled || round == kMostRounds) return loaded;
  }
}

}  // namespace

absl::StatusOr<LoadedModel> LowerModel(std::span<const SourceGraph> graphs,
                                       const ImportOptions& options,
                                       const std::shared_ptr<const Memory>& file,
                                       const EntryPoint& entry) {
  if (entry.graph >= graphs.size()) return InvalidArgument("there is no graph ", entry.graph);
  const SourceGraph& graph = graphs[entry.graph];
  const auto inputs = DescribeInputs(graph, InputsOf(graph, entry));
  if (!inputs.ok()) return AfterMissingOperators(graphs, graph, inputs.status());
  NNHAL_ASSIGN_OR_RETURN(const auto shapes, importer::ChooseInputShapes(*inputs, options));
  Job job = {graphs, entry, *inputs, options, file};
  int64_t steps = Budget().steps;
  job.variables = PlanVariables(graphs, entry, options.expose_state && options.share_state, steps);
  job.steps_spent = Budget().steps - steps;
  const auto lower = [&](bool is_open) {
    return LowerAt(job, is_open ? shapes.open : shapes.fixed);
  };
  absl::StatusOr<LoadedModel> loaded = lower(options.keep_sizes_open);
  if (!loaded.ok() && shapes.open != shapes.fixed) {
    // If both fail, the defaults may be to blame for one error, so the other is reported.
    absl::StatusOr<LoadedModel> other = lower(!options.keep_sizes_open);
    if (other.ok() || !options.keep_sizes_open) loaded = std::move(other);
  }
  NNHAL_RETURN_IF_ERROR(loaded.status());
  absl::Status fit = importer::SetDefaultShapes(*loaded, shapes.defaults);
  if (fit.ok() || !shapes.are_defaults_chosen) return loaded;
  NNHAL_RETURN_IF_ERROR(lower(/*is_open=*/false).status());  // It names the file's node.
  return fit;
}

std::vector<std::string_view> ImportedBuiltins() { return ImportedBuiltinNames(); }

absl::StatusOr<LoadedModel> LowerNodes(std::span<const SourceGraph> graphs,
                                       std::span<const int32_t> nodes,
                                       std::span<const int32_t> inputs,
                                       std::span<const int32_t> outputs,
                                       std::span<const DeclaredShape> shapes) {
  if (graphs.empty()) return InvalidArgument("there is no graph");
  const std::vector<Node>& all = graphs.front().nodes;
  MainLowering main(graphs, nullptr);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto shape = i < shapes.size() ? std::optional(shapes[i]) : std::nullopt;
    NNHAL_RETURN_IF_ERROR(main.AddInput(inputs[i], shape), "input ", i);
  }
  for (const int32_t i : nodes) {
    if (i < 0 || i >= std::ssize(all)) return InvalidArgument("there is no node ", i);
    NNHAL_RETURN_IF_ERROR(main.graph().AddNode(all[i]), NodeLabel(graphs.front(), i));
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
