// A subgraph is lowered anew for each node that calls it, at the shapes that it is called with.
// Constants are not passed to it, but placed in it, where a device can pack or fold them.
#include <algorithm>
#include <numeric>

#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/tensors.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// A value of the calling graph, as a subgraph gets it.
struct Argument {
  Binding outer;
  OperandInfo info;
};

std::vector<Argument> ReadArguments(NodeLowering& node, size_t first) {
  std::vector<Argument> arguments;
  for (size_t i = first; i < node.input_count(); ++i) {
    const OperandId operand = node.Input(i);
    arguments.push_back({node.InputBinding(i), node.Info(operand)});
  }
  return arguments;
}

// A subgraph whose nodes are lowered, and whose outputs are still to be chosen.
struct Subgraph {
  PartialModel model;
  std::vector<Binding> results;
};

// `passed` lists the arguments that become its inputs, in that order. The others are constants.
absl::Status LowerSubgraph(NodeLowering& node, int32_t graph,
                           const std::vector<Argument>& arguments,
                           const std::vector<size_t>& passed, Subgraph& subgraph) {
  NNHAL_RETURN_IF_ERROR(node.status());
  NNHAL_ASSIGN_OR_RETURN(GraphLowering callee, node.graph().Callee(graph, subgraph.model));
  ModelBuilder& builder = subgraph.model.builder;
  std::vector<Binding> inputs(arguments.size());
  for (const size_t i : passed) inputs[i].operand = builder.Input(arguments[i].info);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [outer, info] = arguments[i];
    if (inputs[i].operand.index >= 0) continue;
    inputs[i].operand = builder.SharedConstant(info, node.builder(), outer.operand);
  }
  // IF adds an argument that the source's graph does not have.
  if (node.counterpart() == kIf) inputs.resize(node.input_count() - 1);
  NNHAL_ASSIGN_OR_RETURN(subgraph.results, callee.Call(inputs), "graph ", graph);
  node.Spend(std::ssize(inputs));
  return node.status();
}

// Gives the subgraph these of its results as outputs.
OperandId Reference(NodeLowering& node, Subgraph& subgraph, const std::vector<size_t>& outputs) {
  Emitter inner(subgraph.model, node.graph().budget());
  for (const size_t i : outputs) inner.Output(subgraph.results[i].operand);
  return node.builder().Reference(std::move(subgraph.model.builder));
}

// What is true of a value that has either shape.
DeclaredShape Either(const DeclaredShape& a, const DeclaredShape& b) {
  if (a == b) return a;
  Dimensions shape = a.dimensions;
  if (shape.size() != b.dimensions.size()) return {};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != b.dimensions[axis]) shape[axis] = 0;
  }
  return {shape};
}

// IF and WHILE take a condition of rank 0 or of shape [1].
OperandId AsCondition(Emitter& to, OperandId x) {
  return to.HasRankZero(x) ? x : to.Reshape(x, {1});
}

absl::Status CheckResultCount(const Subgraph& subgraph, size_t count) {
  if (subgraph.results.size() == count) return absl::OkStatus();
  return InvalidArgument("its graph needs ", Counted(count, "output"), ", got ",
                         subgraph.results.size());
}

// The graph's nodes take the place of this one.
absl::Status Inline(NodeLowering& node, int32_t graph, size_t first_input) {
  std::vector<Binding> inputs;
  for (size_t i = first_input; i < node.input_count(); ++i) inputs.push_back(node.InputBinding(i));
  NNHAL_ASSIGN_OR_RETURN(GraphLowering callee, node.graph().Callee(graph, node.graph().model()));
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Binding> results, callee.Call(inputs), "graph ", graph);
  if (results.size() != node.output_count()) {
    return InvalidArgument("needs ", Counted(std::ssize(results), "output"), ", got ",
                           node.output_count());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(node.Yield(results[i].operand, i));
  }
  return absl::OkStatus();
}

absl::Status Decompose(NodeLowering& node) { return Inline(node, node.options().body_graph, 0); }

absl::Status Branch(NodeLowering& node) {
  const int32_t graphs[] = {node.options().then_graph, node.options().else_graph};
  const OperandId condition = AsCondition(node, node.Input(0));
  if (const auto known = node.Values(condition); known && known->size() == 1) {
    return Inline(node, graphs[known->front() != 0 ? 0 : 1], 1);
  }
  std::vector<Argument> arguments = ReadArguments(node, 1);
  std::vector<size_t> passed;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!node.IsConstant(arguments[i].outer.operand)) passed.push_back(i);
  }
  if (passed.empty()) {  // A subgraph needs an input.
    passed = {arguments.size()};
    arguments.push_back({{condition}, node.Info(condition)});
  }
  Subgraph branches[2];
  for (int i = 0; i < 2; ++i) {
    NNHAL_RETURN_IF_ERROR(LowerSubgraph(node, graphs[i], arguments, passed, branches[i]));
    NNHAL_RETURN_IF_ERROR(CheckResultCount(branches[i], node.output_count()));
  }
  std::vector<size_t> all(node.output_count());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::optional<OperandInfo>> outputs;
  for (const size_t i : all) {
    const auto info = [&](const Subgraph& branch) {
      return branch.model.builder.Info(branch.results[i].operand);
    };
    const OperandInfo first = info(branches[0]);
    const OperandInfo second = info(branches[1]);
    if (!SameEncoding(first, second)) {
      return InvalidArgument("output ", i, " is ", first, " in one branch, and ", second,
                             " in the other");
    }
    outputs.emplace_back(first.WithDeclaredShape(Either(first.shape(), second.shape())));
  }
  Emitter::Inputs inputs = {condition, Reference(node, branches[0], all),
                            Reference(node, branches[1], all)};
  for (const size_t i : passed) inputs.emplace_back(arguments[i].outer.operand);
  const std::vector<OperandId> results = node.builder().ApplyMany(kIf, inputs, outputs);
  for (const size_t i : all) NNHAL_RETURN_IF_ERROR(node.Yield(results[i], i));
  return absl::OkStatus();
}

// The shape that a carried value keeps through all passes, as far as one pass shows. Where
// inference has lost a size, it stays the same unless the file says that it may vary.
DeclaredShape LastingShape(const DeclaredShape& before, const DeclaredShape& after,
                           const Tensor& tensor) {
  if (before.is_exact || after.is_exact) return Either(before, after);
  Dimensions shape = before.dimensions;
  if (after.has_rank() && after.dimensions.size() != shape.size()) return {};
  const Dimensions signature = SignatureOf(tensor);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = after.has_rank() ? after.dimensions[axis] : 0;
    const bool may_vary = axis < signature.size() && signature[axis] == 0;
    if (size == 0 ? may_vary : size != shape[axis]) shape[axis] = 0;
  }
  return {shape};
}

// Lowers the body until the shapes that it gives are ones that it takes.
absl::Status LowerBody(NodeLowering& node, const SourceGraph& source,
                       std::vector<Argument>& arguments, const std::vector<size_t>& passed,
                       const std::vector<size_t>& carried, Subgraph& body) {
  for (bool settled = false; !settled;) {
    body = {};
    NNHAL_RETURN_IF_ERROR(LowerSubgraph(node, node.options().body_graph, arguments, passed, body));
    settled = true;
    for (const size_t i : carried) {
      OperandInfo& before = arguments[i].info;
      const OperandInfo after = body.model.builder.Info(body.results[i].operand);
      if (!SameEncoding(before, after)) {
        return InvalidArgument("value ", i, " enters the body as ", before, ", and leaves it as ",
                               after);
      }
      const DeclaredShape lasting =
          LastingShape(before.shape(), after.shape(), source.tensors[source.inputs[i]]);
      settled &= before.shape() == lasting;
      before = before.WithDeclaredShape(lasting);
    }
  }
  return absl::OkStatus();
}

absl::Status Loop(NodeLowering& node) {
  PartialModel unused;
  NNHAL_ASSIGN_OR_RETURN(const GraphLowering callee,
                         node.graph().Callee(node.options().body_graph, unused));
  const SourceGraph& source = callee.source();
  std::vector<Argument> arguments = ReadArguments(node, 0);
  const size_t count = arguments.size();
  if (node.output_count() != count || source.inputs.size() != count ||
      source.outputs.size() != count) {
    return InvalidArgument("it and its body need as many outputs as inputs, ", count);
  }
  // What the body only passes on is not carried. It comes last, as an input-only operand.
  const bool changes_nothing = source.inputs == source.outputs;
  std::vector<size_t> carried;
  std::vector<size_t> read_only;
  for (size_t i = 0; i < count; ++i) {
    if (source.inputs[i] != source.outputs[i] || changes_nothing) {
      carried.push_back(i);
      continue;
    }
    if (!node.IsConstant(arguments[i].outer.operand)) read_only.push_back(i);
    NNHAL_RETURN_IF_ERROR(node.Yield(arguments[i].outer.operand, i));
  }
  std::vector<size_t> passed = carried;
  passed.insert(passed.end(), read_only.begin(), read_only.end());

  Subgraph body;
  NNHAL_RETURN_IF_ERROR(LowerBody(node, source, arguments, passed, carried, body));
  Subgraph test;
  NNHAL_RETURN_IF_ERROR(
      LowerSubgraph(node, node.options().condition_graph, arguments, passed, test));
  NNHAL_RETURN_IF_ERROR(CheckResultCount(test, 1));
  OperandId& condition = test.results[0].operand;
  Emitter inner(test.model, node.graph().budget());
  condition = AsCondition(inner, condition);

  Emitter::Inputs inputs = {Reference(node, test, {0}), Reference(node, body, carried)};
  for (const size_t i : passed) inputs.emplace_back(arguments[i].outer.operand);
  std::vector<std::optional<OperandInfo>> outputs;
  outputs.reserve(carried.size());
  for (const size_t i : carried) outputs.emplace_back(arguments[i].info);
  const std::vector<OperandId> results = node.builder().ApplyMany(kWhile, inputs, outputs);
  for (size_t i = 0; i < carried.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(node.Yield(results[i], carried[i]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Resources*> ResourcesOf(const NodeLowering& node) {
  if (Resources* resources = node.graph().resources()) return resources;
  return Unsupported("variables can be used only by the main graph of a whole model");
}

absl::StatusOr<std::string> HandleName(NodeLowering& node) {
  std::optional<std::string> name = node.InputBinding(0).resource;
  if (name) return *std::move(name);
  return InvalidArgument("input 0 must come from VAR_HANDLE");
}

absl::Status Handle(NodeLowering& node) {
  constexpr size_t kLongestName = 1024;
  NNHAL_RETURN_IF_ERROR(ResourcesOf(node).status());
  const Options& options = node.options();
  if (options.container.size() + options.shared_name.size() > kLongestName) {
    return InvalidArgument("the name is above the limit of ", kLongestName, " bytes");
  }
  node.YieldBinding({.resource = ResourceName(node.source())}, 0);
  return absl::OkStatus();
}

absl::Status ReadVariable(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Resources* resources, ResourcesOf(node));
  NNHAL_ASSIGN_OR_RETURN(const std::string name, HandleName(node));
  const auto value = resources->values.find(name);
  if (value != resources->values.end()) return node.Yield(value->second.operand);
  return InvalidArgument("variable ", Quoted(name), " has no value yet");
}

absl::Status AssignVariable(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Resources* const resources, ResourcesOf(node));
  NNHAL_ASSIGN_OR_RETURN(const std::string name, HandleName(node));
  const Binding value = {node.Input(1)};
  if (node.status().ok()) resources->values[name] = value;
  return absl::OkStatus();
}

// What it assigns is the state before the first run.
absl::Status Initialize(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Resources* const resources, ResourcesOf(node));
  if (!resources->values.empty() || node.graph().depth() > 0) {
    return Unsupported("it must come once, before any variable is used");
  }
  NNHAL_RETURN_IF_ERROR(Inline(node, node.options().body_graph, 0));
  for (auto& [name, value] : resources->values) {
    if (!resources->assigned.contains(name)) continue;
    const std::span<const std::byte> bytes = node.builder().ConstantBytes(value.operand);
    if (!node.IsConstant(value.operand))
      return Unsupported("variable ", Quoted(name), " must start as a constant");
    if (!node.Charge(std::ssize(bytes))) break;
    const OperandInfo info = node.Info(value.operand);
    resources->state.push_back({name, {info, {bytes.begin(), bytes.end()}}});
    if (resources->expose_state) value.operand = node.builder().Input(info);
  }
  return absl::OkStatus();
}

constexpr OperatorRule kRules[] = {
    {"ASSIGN_VARIABLE", kCast, AssignVariable, 2, 0, 0},
    {"CALL_ONCE", kCast, Initialize, 0, 0, 0},
    {"IF", kIf, Branch, 1, kAnyNumber, kAnyNumber},
    {"READ_VARIABLE", kCast, ReadVariable},
    {"STABLEHLO_COMPOSITE", kCast, Decompose, 0, kAnyNumber, kAnyNumber},
    {"VAR_HANDLE", kCast, Handle, 0},
    {"WHILE", kWhile, Loop, 1, kAnyNumber, kAnyNumber},
};

}  // namespace

std::span<const OperatorRule> ControlOperators() { return kRules; }

}  // namespace nnhal::tflite
