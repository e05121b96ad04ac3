#include "client/import/onnx/scope.h"

#include <algorithm>
#include <utility>

#include "client/import/common/control_flow.h"
#include "client/import/common/suspects.h"
#include "client/import/onnx/functions.h"
#include "client/import/onnx/operators/operators.h"
#include "hal/base/checkpoint.h"
#include "hal/model/source_node.h"

namespace nnhal::onnx {
namespace {

using importer::QuotedTail;

// A function may use one long name any number of times. The next Spend finds what is overdrawn.
void PayFor(std::string_view name, Budget& budget) {
  constexpr int64_t kBytesPerStep = 256;
  budget.steps -= std::ssize(name) / kBytesPerStep;
}

// A name that is empty leaves an input or output out, even at the end.
size_t CountOf(const std::vector<std::string>& names) {
  const auto last =
      std::find_if_not(names.rbegin(), names.rend(), std::mem_fn(&std::string::empty));
  return names.rend() - last;
}

absl::Status CheckAgainst(const OperatorRule& rule, const Node& node,
                          const Attributes& attributes) {
  const size_t count = CountOf(node.inputs);
  if (count < rule.required_inputs) {
    return InvalidArgument("needs ", Counted(rule.required_inputs, "input"), ", got ", count);
  }
  if (const size_t most = rule.required_inputs + rule.optional_inputs; count > most) {
    return InvalidArgument("takes at most ", Counted(most, "input"), ", got ", count);
  }
  for (const auto& [name, value] : attributes) {
    if (!rule.Takes(name)) return Unsupported("attribute ", Quoted(name), " is not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<int> VersionOf(const Node& node, const Opsets& opsets) {
  const auto found = opsets.find(node.domain);
  if (found == opsets.end()) {
    if (node.domain.empty()) return InvalidArgument("the model does not say which opset it has");
    return 1;  // ONNX Runtime's optimizers add nodes without listing their domain.
  }
  const int64_t newest = node.domain.empty() ? kNewestOpset : 1;
  if (found->second >= 1 && found->second <= newest) return static_cast<int>(found->second);
  return Unsupported("opset ", found->second, " is not among those from 1 to ", newest);
}

}  // namespace

Value SequenceOf(std::vector<OperandId> tensors) {
  return {.sequence = std::make_shared<const std::vector<OperandId>>(std::move(tensors))};
}

absl::StatusOr<OperandId> AddConstant(Emitter& to, const Tensor& tensor) {
  NNHAL_ASSIGN_OR_RETURN(const OperandType type, OperandTypeOf(tensor.type));
  const ModelBuilder::Checkpoint checkpoint = to.builder().Mark();
  to.Credit(tensor.bytes);
  const OperandId constant = to.builder().BorrowedConstant({type, tensor.shape}, tensor.bytes);
  if (to.Spend(1)) return constant;
  absl::Status status = to.status();
  to.RollBack(checkpoint);
  return status;
}

Scope Scope::Child(PartialModel& model) const {
  Scope child(source_, model, budget_);
  child.opsets_ = opsets_;
  child.outer_ = this;
  child.depth_ = depth_;
  child.arguments_ = arguments_;
  child.caller_ = caller_;
  return child;
}

absl::StatusOr<Scope> Scope::Nested() const {
  if (depth_ >= kMaxSubgraphDepth) {
    return OverLimit("graphs nest deeper than the limit of ", kMaxSubgraphDepth);
  }
  Scope nested = Child(model_);
  ++nested.depth_;
  return nested;
}

Scope Scope::Inside(importer::Region& region) const {
  Scope inner = Child(region.model());
  inner.region_ = &region;
  inner.queue_ = queue_.ForBranch();
  return inner;
}

void Scope::Bind(std::string_view name, absl::StatusOr<Value> value) {
  PayFor(name, budget_);
  values_.insert_or_assign(name, std::move(value));
}

absl::StatusOr<Value> Scope::Read(std::string_view name) const {
  PayFor(name, budget_);
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (outer_ == nullptr) return InvalidArgument(QuotedTail(name), " has no value");
  NNHAL_ASSIGN_OR_RETURN(Value value, outer_->Read(name));
  if (region_ == nullptr || !value.is_given()) return value;
  if (value.sequence == nullptr) return Value{region_->Capture(value.operand)};
  if (!region_->Spend(std::ssize(*value.sequence))) return region_->status();
  return SequenceOf(region_->Capture(*value.sequence));
}

void Scope::AddInitializers(const Graph& graph) {
  Emitter to = emitter();
  for (const Tensor& tensor : graph.initializers) {
    if (values_.contains(tensor.name)) continue;
    const absl::StatusOr<OperandId> constant = AddConstant(to, tensor);
    if (constant.ok()) {
      Bind(tensor.name, Value{*constant});
    } else {
      Bind(tensor.name, WithContext(constant.status(), "initializer " + QuotedTail(tensor.name)));
    }
  }
}

absl::Status Scope::AddNode(const Node& node) {
  Checkpoint(kStepsBetweenPolls);
  // A node of a function or a subgraph counts as a part of the main graph's.
  SourceNode own = {.label = NodeLabel(node), .number = node.number};
  if (depth_ > 0) own = {.label = own.label + " in " + caller_->label, .number = caller_->number};
  if (std::ssize(own.label) > kMaxSourceTextBytes) {
    own.label = depth_ > 0 ? caller_->label : Text("node ", node.number);
  }
  auto source = std::make_shared<const SourceNode>(std::move(own));
  if (depth_ == 0) caller_ = source;

  Emitter to = emitter();
  const ModelBuilder::Checkpoint checkpoint = to.builder().Mark();
  source = to.builder().SetSource(std::move(source));
  std::vector<Value> outputs;
  // An error that the builder has kept came first, and may be the cause of the returned one.
  if (to.Spend(1 + std::ssize(node.inputs) + std::ssize(node.outputs) +
               std::ssize(node.attributes) + std::ssize(node.captures))) {
    to.Fail(Lower(node, outputs));
  }
  to.builder().SetSource(std::move(source));
  outputs.resize(node.outputs.size());
  for (size_t i = 0; i < outputs.size() && to.status().ok(); ++i) {
    if (node.outputs[i].empty() || outputs[i].is_given()) continue;
    to.Fail(Unsupported("output ", i, " is not supported"));
  }
  if (absl::Status status = to.status(); !status.ok()) {
    to.RollBack(checkpoint);
    return status;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.outputs[i].empty()) Bind(node.outputs[i], std::move(outputs[i]));
  }
  return absl::OkStatus();
}

absl::Status Scope::Lower(const Node& node, std::vector<Value>& outputs) {
  std::vector<Value> inputs(CountOf(node.inputs));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    NNHAL_ASSIGN_OR_RETURN(inputs[i], Read(node.inputs[i]), "input ", i);
  }
  PayFor(OperatorName(node), budget_);
  Attributes attributes = Resolve(node);
  if (const Function* function = FunctionCalledBy(source_, node)) {
    NNHAL_ASSIGN_OR_RETURN(outputs, CallFunction(*function, inputs, std::move(attributes)));
    return absl::OkStatus();
  }
  const OperatorRule* rule = FindRule(node);
  if (rule == nullptr) {
    return Unsupported("unsupported operator ", PlainOrQuoted(OperatorName(node)));
  }
  NNHAL_ASSIGN_OR_RETURN(const int opset, VersionOf(node, *opsets_));
  NNHAL_RETURN_IF_ERROR(CheckAgainst(*rule, node, attributes));
  for (size_t i = 0; i < rule->required_inputs; ++i) {
    if (!inputs[i].is_given()) return InvalidArgument("input ", i, " is required");
  }
  if (node.outputs.empty()) return InvalidArgument("needs an output");
  outputs.resize(node.outputs.size());
  NodeLowering lowering(*this, node, opset, inputs, attributes, outputs);
  NNHAL_ASSIGN_OR_RETURN(const OperandId first, rule->lower(lowering));
  if (first.index >= 0) outputs[0] = {first};
  return absl::OkStatus();
}

// A reference to an attribute that the caller has left out leaves this one out too.
Attributes Scope::Resolve(const Node& node) const {
  Attributes attributes;
  for (const auto& [name, value] : node.attributes) {
    const auto* reference = std::get_if<Attribute::Reference>(&value);
    if (reference == nullptr || arguments_ == nullptr) {
      attributes[name] = &value;
    } else if (const auto given = arguments_->find(reference->name); given != arguments_->end()) {
      attributes[name] = given->second;
    }
  }
  return attributes;
}

// An input that the caller leaves out is bound to nothing, and so is left out of the body's nodes.
absl::StatusOr<std::vector<Value>> Scope::CallFunction(const Function& function,
                                                       std::span<const Value> inputs,
                                                       Attributes attributes) const {
  const std::vector<ValueInfo>& parameters = function.body.inputs;
  if (inputs.size() > parameters.size()) {
    return InvalidArgument("takes at most ", Counted(std::ssize(parameters), "input"), ", got ",
                           inputs.size());
  }
  NNHAL_ASSIGN_OR_RETURN(Scope body, Nested());
  body.outer_ = nullptr;
  if (!emitter().Spend(std::ssize(function.defaults))) return model_.builder.status();
  for (const auto& [name, value] : function.defaults) attributes.try_emplace(name, &value);
  body.opsets_ = &function.opsets;
  body.arguments_ = std::make_shared<const Attributes>(std::move(attributes));
  std::vector<Value> arguments(inputs.begin(), inputs.end());
  arguments.resize(parameters.size());
  return body.Call(function.body, arguments);
}

absl::StatusOr<std::vector<Value>> Scope::Call(const Graph& graph, std::span<const Value> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    return InvalidArgument("its graph takes ", Counted(std::ssize(graph.inputs), "input"), ", got ",
                           inputs.size());
  }
  emitter().Spend(1 + std::ssize(inputs) + std::ssize(graph.outputs));
  NNHAL_RETURN_IF_ERROR(model_.builder.status());
  for (size_t i = 0; i < inputs.size(); ++i) Bind(graph.inputs[i].name, inputs[i]);
  AddInitializers(graph);
  queue_ = NodeQueue(graph);
  while (const Node* node = queue_.Take()) NNHAL_RETURN_IF_ERROR(AddNode(*node), NodeLabel(*node));
  std::vector<Value> outputs;
  for (const ValueInfo& output : graph.outputs) {
    NNHAL_ASSIGN_OR_RETURN(outputs.emplace_back(), Read(output.name));
  }
  return outputs;
}

}  // namespace nnhal::onnx
