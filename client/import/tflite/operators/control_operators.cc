#include <functional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "client/import/tflite/operators/calls.h"
#include "client/import/tflite/operators/composites.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/tensors.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

OperandId AsCondition(Emitter& to, const Binding& x) {
  if (x.resource) return to.Fail(InvalidArgument("a condition cannot be the handle of a variable"));
  return importer::AsCondition(to, x.operand);
}

// Handles and weights go on as they are: the file's type for the latter is the stored one.
absl::Status PassOn(NodeLowering& node, const Binding& value, size_t output) {
  const bool is_weights =
      node.NoteOn(value.operand).expanded_from || node.Info(value.operand).channels() != nullptr;
  if (!value.resource && !is_weights) return node.Yield(value.operand, output);
  node.YieldBinding(value, output);
  return absl::OkStatus();
}

// The graph's nodes take the place of this one.
absl::Status Inline(NodeLowering& node, int32_t graph, size_t first_input) {
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Binding> results,
                         CallInline(node, graph, InputBindings(node, first_input)));
  if (results.size() != node.output_count()) {
    return InvalidArgument("needs ", Counted(std::ssize(results), "output"), ", got ",
                           node.output_count());
  }
  for (size_t i = 0; i < results.size(); ++i) NNHAL_RETURN_IF_ERROR(PassOn(node, results[i], i));
  return absl::OkStatus();
}

absl::Status Composite(NodeLowering& node) {
  const std::vector<OperandId> results = ApplyKnownComposite(node);
  if (results.empty()) return Inline(node, node.options().body_graph, 0);
  for (size_t i = 0; i < results.size(); ++i) NNHAL_RETURN_IF_ERROR(node.Yield(results[i], i));
  return absl::OkStatus();
}

// Lowers side 0, for a condition that holds, or side 1 into a branch, on these inputs.
using LowerSide = absl::FunctionRef<absl::StatusOr<std::vector<Binding>>(
    int side, SubgraphLowering& branch, std::span<const Binding> inputs)>;

absl::Status Choose(NodeLowering& node, OperandId condition, std::span<const Binding> inputs,
                    const VariableUse& use, LowerSide lower) {
  const SubgraphArguments arguments = MakeArguments(node, inputs, use.used);
  importer::Conditional choice(node);
  SubgraphLowering branches[] = {{node, choice.branch(0), arguments},
                                 {node, choice.branch(1), arguments}};
  std::vector<Binding> results[2];
  for (const int side : {0, 1}) {
    const std::span<const Binding> inner = branches[side].arguments().first(inputs.size());
    NNHAL_ASSIGN_OR_RETURN(results[side], lower(side, branches[side], inner));
  }

  // It chooses outputs of the node, and then variables.
  std::vector<size_t> outputs;
  std::vector<std::string> variables;
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (results[0][i].resource != results[1][i].resource) {
      return Unsupported("output ", i, " must be the handle of one variable in both branches");
    }
    if (results[0][i].resource) {
      node.YieldBinding(results[0][i], i);
    } else {
      choice.AddResult(results[0][i].operand, results[1][i].operand, Text("output ", i));
      outputs.push_back(i);
    }
  }
  for (const std::string& name : use.assigned) {
    const auto& first = branches[0].variables();
    const auto& second = branches[1].variables();
    if (!first.contains(name) || !second.contains(name)) continue;
    choice.AddResult(first.at(name).operand, second.at(name).operand, "variable " + Quoted(name));
    variables.push_back(name);
  }
  NNHAL_ASSIGN_OR_RETURN(const Operands chosen, std::move(choice).Emit(condition));
  auto next = chosen.begin();
  for (const size_t output : outputs) NNHAL_RETURN_IF_ERROR(node.Yield(*next++, output));
  for (const std::string& name : variables) node.graph().resources()->values[name] = {*next++};
  return absl::OkStatus();
}

absl::Status Branch(NodeLowering& node) {
  const std::vector<int32_t> graphs = {node.options().then_graph, node.options().else_graph};
  const OperandId condition = AsCondition(node, node.InputBinding(0));
  if (const auto known = node.Values(condition); known && known->size() == 1) {
    return Inline(node, graphs[known->front() != 0 ? 0 : 1], 1);
  }
  const std::vector<Binding> inputs = InputBindings(node, 1);
  return Choose(node, condition, inputs, FindVariableUse(node, graphs, inputs),
                [&](int side, SubgraphLowering& branch, std::span<const Binding> inner) {
                  return branch.Call(graphs[side], inner, node.output_count());
                });
}

// It chooses between two nodes of its own kind, each with half of the branches. An index that is
// out of range leads to the last.
absl::Status Case(NodeLowering& node) {
  const std::vector<int32_t>& graphs = node.options().branches;
  if (graphs.empty()) return InvalidArgument("it needs a branch");
  if (graphs.size() == 1) return Inline(node, graphs[0], 1);
  if (!node.Spend(std::ssize(graphs))) return node.status();
  const int32_t first = node.options().first_branch;
  const auto half = static_cast<int32_t>(graphs.size() / 2);
  const Size index = node.Reshape(node.IndexInput(0), {1});
  const Size is_early =
      node.Choose(kLess, index, first, 0, node.Choose(kLess, index, first + half, 1, 0));
  const OperandId condition = node.Convert(node.Vector({is_early}), BoolTensor({}));
  const std::vector<Binding> inputs = InputBindings(node, 0);
  SourceGraph part = GraphOfNode(node);
  return Choose(node, condition, inputs,
                FindVariableUse(node, graphs, std::span(inputs).subspan(1)),
                [&](int side, SubgraphLowering& branch, std::span<const Binding> inner) {
                  Options& options = part.nodes[0].options;
                  options.first_branch = first + side * half;
                  options.branches.assign(graphs.begin() + (side == 0 ? 0 : half),
                                          side == 0 ? graphs.begin() + half : graphs.end());
                  return branch.CallNode(part, inner);
                });
}

// Which sizes of a tensor the file may be believed to fix, with 0 for the others.
Dimensions BelievedSizes(const Tensor& tensor, Trust trust, const Dimensions& otherwise) {
  Dimensions signature = SignatureOf(tensor);
  if (trust != Trust::kRanks && signature.size() == otherwise.size()) return signature;
  return trust == Trust::kShapes ? otherwise : Dimensions(otherwise.size(), 0);
}

// The arguments of a loop are the node's inputs, and then the variables that it uses.
//
// The condition of a WHILE has only one result, so one that assigns a variable is moved: it runs
// once before the loop and again at the end of each pass, and its answer is a last argument.
class Loop {
 public:
  explicit Loop(NodeLowering& node)
      : node_(node),
        count_(node.input_count()),
        test_graph_(node.options().condition_graph),
        body_graph_(node.options().body_graph) {}

  static absl::Status Lower(NodeLowering& node) {
    Loop loop(node);
    NNHAL_RETURN_IF_ERROR(loop.ReadArguments());
    return loop.Emit();
  }

 private:
  absl::Status ReadArguments() {
    const GraphLowering& caller = node_.graph();
    NNHAL_ASSIGN_OR_RETURN(const GraphLowering callee,
                           caller.Callee(body_graph_, caller.model(), nullptr));
    body_ = &callee.source();
    if (node_.output_count() != count_ || body_->inputs.size() != count_ ||
        body_->outputs.size() != count_) {
      return InvalidArgument("it and its body need as many outputs as inputs, ", count_);
    }
    const std::vector<Binding> inputs = InputBindings(node_, 0);
    const VariableUse use = FindVariableUse(node_, {test_graph_, body_graph_}, inputs);
    moves_test_ =
        !use.assigned.empty() && !FindVariableUse(node_, {test_graph_}, inputs).assigned.empty();
    OperandId answer;
    if (moves_test_) {
      NNHAL_ASSIGN_OR_RETURN(const auto results, CallInline(node_, test_graph_, inputs));
      if (results.size() != 1) return InvalidArgument("its condition needs 1 output");
      answer = AsCondition(node_, results[0]);
    }
    arguments_ = MakeArguments(node_, inputs, use.used);
    if (moves_test_) arguments_.push_back({{answer}});
    ChooseCarried(use.assigned);
    return node_.status();
  }

  // What the body only passes on is not carried.
  void ChooseCarried(const std::set<std::string>& assigned) {
    std::vector<size_t> unchanged;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const auto& [outer, variable] = arguments_[i];
      if (outer.resource) continue;
      const bool changes = i < count_ ? body_->inputs[i] != body_->outputs[i]
                                      : !variable || assigned.contains(*variable);
      (changes ? carried_ : unchanged).push_back(i);
    }
    if (carried_.empty()) std::swap(carried_, unchanged);  // WHILE needs a result.
  }

  importer::Carried Describe(size_t argument) const {
    const auto& [outer, variable] = arguments_[argument];
    importer::Carried value(outer.operand,
                            variable ? "variable " + Quoted(*variable) : Text("value ", argument));
    if (argument < count_) {
      value.believed = BelievedSizes(body_->tensors[body_->inputs[argument]], node_.graph().trust(),
                                     node_.Info(outer.operand).dimensions);
    }
    return value;
  }

  absl::StatusOr<Operands> LowerPass(Region& region, const Operands& values) {
    SubgraphLowering pass(node_, region, arguments_, carried_, values);
    NNHAL_ASSIGN_OR_RETURN(std::vector<Binding> next,
                           pass.Call(body_graph_, pass.arguments().first(count_), count_));
    for (size_t i = 0; i < count_; ++i) {
      if (next[i].resource == arguments_[i].outer.resource) continue;
      return Unsupported("value ", i, " must be the handle of one variable in every pass");
    }
    std::vector<Binding> answer;
    if (moves_test_) {
      NNHAL_ASSIGN_OR_RETURN(answer, pass.Call(test_graph_, next, 1));
    }
    for (size_t i = count_; i < arguments_.size(); ++i) {
      const std::optional<std::string>& variable = arguments_[i].variable;
      next.push_back(variable ? pass.variables().at(*variable)
                              : Binding{AsCondition(region, answer[0])});
    }
    Operands outputs;
    outputs.reserve(carried_.size());
    for (const size_t i : carried_) outputs.push_back(next[i].operand);
    return outputs;
  }

  absl::StatusOr<OperandId> LowerTest(Region& region, const Operands& values) {
    SubgraphLowering test(node_, region, arguments_, carried_, values);
    if (moves_test_) return test.arguments().back().operand;
    NNHAL_ASSIGN_OR_RETURN(const std::vector<Binding> answer,
                           test.Call(test_graph_, test.arguments().first(count_), 1));
    return AsCondition(region, answer[0]);
  }

  absl::Status Emit() {
    std::vector<importer::Carried> carried;
    carried.reserve(carried_.size());
    for (const size_t i : carried_) carried.push_back(Describe(i));
    NNHAL_ASSIGN_OR_RETURN(const Operands results,
                           EmitWhile(node_, carried, std::bind_front(&Loop::LowerTest, this),
                                     std::bind_front(&Loop::LowerPass, this)));
    for (size_t i = 0; i < carried_.size(); ++i) arguments_[carried_[i]].outer = {results[i]};
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const auto& [last, variable] = arguments_[i];
      if (i < count_) NNHAL_RETURN_IF_ERROR(PassOn(node_, last, i));
      if (variable) node_.graph().resources()->values[*variable] = last;
    }
    return absl::OkStatus();
  }

  NodeLowering& node_;
  const size_t count_;  // Of the node's inputs.
  const int32_t test_graph_;
  const int32_t body_graph_;
  const SourceGraph* body_ = nullptr;
  bool moves_test_ = false;
  SubgraphArguments arguments_;
  std::vector<size_t> carried_;  // It indexes the arguments.
};

constexpr OperatorRule kRules[] = {
    {"IF", kIf, Branch, 1, kAnyNumber, kAnyNumberOrNone},
    {"STABLEHLO_CASE", kIf, Case, 1, kAnyNumber, kAnyNumberOrNone},
    {"STABLEHLO_COMPOSITE", kCast, Composite, 0, kAnyNumber, kAnyNumberOrNone},
    {"WHILE", kWhile, Loop::Lower, 0, kAnyNumber, kAnyNumberOrNone},
};

}  // namespace

std::span<const OperatorRule> ControlOperators() { return kRules; }

}  // namespace nnhal::tflite
