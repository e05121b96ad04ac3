#include "client/import/tflite/graph_lowering.h"

#include <functional>
#include <utility>

#include "client/import/common/shape_inference.h"
#include "client/import/common/suspects.h"
#include "client/import/tflite/operators/complex_parts.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/option_checks.h"
#include "client/import/tflite/tensors.h"
#include "hal/base/checkpoint.h"
#include "hal/model/source_node.h"

namespace nnhal::tflite {
namespace {

const std::map<std::string_view, OperatorRule>& Rules() {
  static const auto* const rules = [] {
    auto* by_name = new std::map<std::string_view, OperatorRule>;
    for (const auto& kind :
         {LayerOperators(), MathOperators(), BitOperators(), SignalOperators(), RandomOperators(),
          ReductionOperators(), ShapeOperators(), BlockOperators(), IndexOperators(),
          SegmentOperators(), GatherScatterOperators(), StablehloOperators(), RecurrentOperators(),
          DetectionOperators(), ControlOperators(), VariableOperators()}) {
      for (const OperatorRule& rule : kind) by_name->emplace(rule.builtin, rule);
    }
    return by_name;
  }();
  return *rules;
}

const OperatorRule* FindRule(const Node& node) {
  const bool is_custom = node.builtin == kCustomOperator;
  if (is_custom && BuiltinCode(node.custom_name)) return nullptr;
  const auto found = Rules().find(is_custom ? node.custom_name : BuiltinName(node.builtin));
  return found != Rules().end() ? &found->second : nullptr;
}

absl::Status CheckCounts(const OperatorRule& rule, const Node& node) {
  const size_t count = node.inputs.size();
  if (count < rule.required_inputs) {
    return InvalidArgument("needs ", Counted(rule.required_inputs, "input"), ", got ", count);
  }
  if (const size_t most = rule.required_inputs + rule.optional_inputs; count > most) {
    return InvalidArgument("takes at most ", Counted(most, "input"), ", got ", count);
  }
  if (rule.outputs == kAnyNumber && node.outputs.empty()) return InvalidArgument("needs an output");
  if (rule.outputs < kAnyNumber && node.outputs.size() != rule.outputs) {
    return InvalidArgument("needs ", Counted(rule.outputs, "output"), ", got ",
                           node.outputs.size());
  }
  return absl::OkStatus();
}

template <typename T>
std::optional<int32_t> PlaceIn(std::span<const T> list, const T& item) {
  const std::less<const T*> is_before;
  if (is_before(&item, list.data()) || !is_before(&item, list.data() + list.size())) return {};
  return static_cast<int32_t>(&item - list.data());
}

}  // namespace

bool IsImported(const Node& node) { return FindRule(node) != nullptr; }

std::set<std::string> MissingOperators(std::span<const SourceGraph> graphs,
                                       const SourceGraph& main) {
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
  return names;
}

std::string NodeLabel(const SourceGraph& graph, size_t index) {
  const Node& node = graph.nodes[index];
  std::string label = "node " + std::to_string(index) + " (" + OperatorName(node) + ")";
  const int32_t output = node.outputs.empty() ? kNoTensor : node.outputs[0];
  if (output >= 0 && output < std::ssize(graph.tensors) && !graph.tensors[output].name.empty()) {
    label += " " + importer::QuotedTail(graph.tensors[output].name);
  }
  return label;
}

void Resources::AddState(StateVariable variable, ModelBuilder& builder) {
  if (expose_state) {
    const OperandInfo& info = variable.initial.info;
    const auto other = state_shapes.find(variable.name);
    values[variable.name] = {builder.Input(info.WithDeclaredShape(
        other != state_shapes.end() ? EitherShape(info.shape(), other->second) : info.shape()))};
  }
  state.push_back(std::move(variable));
}

std::vector<std::string_view> ImportedBuiltinNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, rule] : Rules()) {
    if (BuiltinCode(name)) names.push_back(name);
  }
  return names;
}

absl::StatusOr<GraphLowering> GraphLowering::Callee(int32_t graph, PartialModel& model,
                                                    Resources* resources) const {
  if (graph < 0 || graph >= std::ssize(import_.graphs)) {
    return InvalidArgument("there is no graph ", graph, " among ", import_.graphs.size());
  }
  return Callee(import_.graphs[graph], model, resources);
}

absl::StatusOr<GraphLowering> GraphLowering::Callee(const SourceGraph& graph, PartialModel& model,
                                                    Resources* resources) const {
  if (depth_ >= kMaxSubgraphDepth) {
    return InvalidArgument("graphs nest deeper than the limit of ", kMaxSubgraphDepth);
  }
  return GraphLowering(import_, graph, model, resources, depth_ + 1);
}

absl::Status GraphLowering::CheckIndex(int32_t tensor) const {
  if (tensor >= 0 && tensor < std::ssize(source_.tensors)) return absl::OkStatus();
  return InvalidArgument("there is no tensor ", tensor, " among ", source_.tensors.size());
}

absl::Status GraphLowering::CheckWritable(int32_t tensor) const {
  NNHAL_RETURN_IF_ERROR(CheckIndex(tensor));
  if (Find(tensor) != nullptr) return InvalidArgument("tensor ", tensor, " already has a value");
  return absl::OkStatus();
}

bool GraphLowering::IsAvailable(int32_t tensor) const {
  if (!CheckIndex(tensor).ok()) return false;
  const Tensor& source = source_.tensors[tensor];
  return Find(tensor) != nullptr || IsConstant(source) || source.is_variable;
}

const Binding* GraphLowering::Find(int32_t tensor) const {
  const auto found = bindings_.find(tensor);
  return found != bindings_.end() ? &found->second : nullptr;
}

absl::StatusOr<Binding> GraphLowering::Read(int32_t tensor) {
  NNHAL_RETURN_IF_ERROR(CheckIndex(tensor));
  if (const Binding* binding = Find(tensor)) {
    if (binding->resource) return Unsupported("it is the handle of a variable");
    return *binding;
  }
  if (!IsAvailable(tensor)) return InvalidArgument("no node writes tensor ", tensor);
  const auto load = [](NodeLowering& node) {
    node.Input(0);
    return absl::OkStatus();
  };
  const Node node = {.inputs = {tensor}};
  NNHAL_RETURN_IF_ERROR(NodeLowering(*this, node, OperationType::kCast).Run(load));
  return *Find(tensor);
}

absl::Status GraphLowering::AddNode(const Node& node) {
  Checkpoint(kStepsBetweenPolls);
  const OperatorRule* rule = FindRule(node);
  if (rule == nullptr) return Unsupported("unsupported operator ", OperatorName(node));
  NNHAL_RETURN_IF_ERROR(CheckCounts(*rule, node));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoTensor || IsAvailable(node.inputs[i])) continue;
    NNHAL_RETURN_IF_ERROR(CheckIndex(node.inputs[i]), "input ", i);
    return InvalidArgument("input ", i, ": tensor ", node.inputs[i], " has no value yet");
  }
  for (size_t i = 0; i < rule->required_inputs; ++i) {
    if (node.inputs[i] == kNoTensor) return InvalidArgument("input ", i, " is required");
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckWritable(node.outputs[i]), "output ", i);
    if (!source_.tensors[node.outputs[i]].data.empty()) {
      return InvalidArgument("output ", i, " is a constant");
    }
  }
  NNHAL_RETURN_IF_ERROR(CheckOptions(source_, node));
  const std::shared_ptr<const SourceNode> own = SourceOf(node);
  std::shared_ptr<const SourceNode> caller = model_.builder.SetSource(own);
  if (own == nullptr) model_.builder.SetSource(caller);
  const auto lower = MustBeLoweredByParts(source_, node) ? LowerByParts : rule->lower;
  absl::Status status = NodeLowering(*this, node, rule->counterpart).Run(lower);
  model_.builder.SetSource(std::move(caller));
  return status;
}

// Null for a node that the importer has made up, which counts as a part of its caller.
std::shared_ptr<const SourceNode> GraphLowering::SourceOf(const Node& node) const {
  const std::optional<int32_t> graph = PlaceIn(import_.graphs, source_);
  const std::optional<int32_t> number = PlaceIn(std::span(source_.nodes), node);
  if (!graph || !number) return nullptr;
  SourceNode source = {.label = NodeLabel(source_, *number), .number = *number};
  if (depth_ > 0) {
    source.graph = *graph;
    source.label += " of graph " + std::to_string(*graph);
  }
  return std::make_shared<const SourceNode>(std::move(source));
}

absl::StatusOr<std::vector<Binding>> GraphLowering::Call(std::span<const Binding> inputs) {
  if (inputs.size() != source_.inputs.size()) {
    return InvalidArgument("needs ", Counted(std::ssize(source_.inputs), "input"), ", got ",
                           inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckWritable(source_.inputs[i]), "input ", i);
    Bind(source_.inputs[i], inputs[i]);
  }
  for (size_t i = 0; i < source_.nodes.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(AddNode(source_.nodes[i]), NodeLabel(source_, i));
  }
  std::vector<Binding> outputs(source_.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Binding* bound = Find(source_.outputs[i]);
    NNHAL_ASSIGN_OR_RETURN(outputs[i], bound != nullptr ? *bound : Read(source_.outputs[i]),
                           "output ", i);
  }
  return outputs;
}

}  // namespace nnhal::tflite
