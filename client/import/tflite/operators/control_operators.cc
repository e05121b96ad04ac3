#include <algorithm>
#include <utility>

#include "absl/functional/function_ref.h"
#include "client/import/common/shape_inference.h"
#include "client/import/tflite/operators/calls.h"
#include "client/import/tflite/operators/composites.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/tensors.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// IF and WHILE take a condition of rank 0 or of shape [1].
OperandId AsCondition(Emitter& to, const Binding& x) {
  if (x.resource) return to.Fail(InvalidArgument("a condition cannot be the handle of a variable"));
  return to.HasRankZero(x.operand) ? x.operand : to.Reshape(x.operand, {1});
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

// One of the values that IF chooses between: an output of the node, or a variable.
struct Choice {
  OperandId branches[2];
  size_t output = 0;
  std::optional<std::string> variable;
};

absl::Status EmitChoices(NodeLowering& node, OperandId condition, SubgraphLowering (&branches)[2],
                         const std::vector<Choice>& choices, const Emitter::Inputs& passed) {
  std::vector<std::optional<OperandInfo>> infos;
  std::vector<OperandId> outputs[2];
  for (const auto& [operands, output, variable] : choices) {
    const OperandInfo first = branches[0].emitter().Info(operands[0]);
    const OperandInfo second = branches[1].emitter().Info(operands[1]);
    if (!SameEncoding(first, second)) {
      return InvalidArgument(variable ? "variable " + Quoted(*variable) : Text("output ", output),
                             " is ", first, " in one branch, and ", second, " in the other");
    }
    infos.emplace_back(first.WithDeclaredShape(EitherShape(first.shape(), second.shape())));
    for (const int side : {0, 1}) outputs[side].push_back(operands[side]);
  }
  Emitter::Inputs inputs = {condition, std::move(branches[0]).Finish(outputs[0]),
                            std::move(branches[1]).Finish(outputs[1])};
  inputs.insert(inputs.end(), passed.begin(), passed.end());
  const std::vector<OperandId> results = node.builder().ApplyMany(kIf, inputs, infos);
  for (size_t i = 0; i < choices.size(); ++i) {
    if (const std::optional<std::string>& variable = choices[i].variable) {
      node.graph().resources()->values[*variable] = {results[i]};
    } else {
      NNHAL_RETURN_IF_ERROR(node.Yield(results[i], choices[i].output));
    }
  }
  return absl::OkStatus();
}

// Lowers side 0, for a condition that holds, or side 1 into a branch, on these inputs.
using LowerSide = absl::FunctionRef<absl::StatusOr<std::vector<Binding>>(
    int side, SubgraphLowering& branch, std::span<const Binding> inputs)>;

absl::Status Choose(NodeLowering& node, OperandId condition, std::span<const Binding> inputs,
                    const VariableUse& use, LowerSide lower) {
  SubgraphArguments arguments = MakeArguments(node, inputs, use.used);
  std::vector<size_t> passed;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (MustBePassed(node, arguments[i].outer)) passed.push_back(i);
  }
  if (passed.empty()) {  // A subgraph needs an input.
    passed = {arguments.size()};
    arguments.push_back({{condition}, node.Info(condition)});
  }
  SubgraphLowering branches[] = {{node, arguments, passed}, {node, arguments, passed}};
  std::vector<Binding> results[2];
  for (const int side : {0, 1}) {
    const std::span<const Binding> inner = branches[side].arguments().first(inputs.size());
    NNHAL_ASSIGN_OR_RETURN(results[side], lower(side, branches[side], inner));
  }

  std::vector<Choice> choices;
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (results[0][i].resource != results[1][i].resource) {
      return Unsupported("output ", i, " must be the handle of one variable in both branches");
    }
    if (results[0][i].resource) {
      node.YieldBinding(results[0][i], i);
    } else {
      choices.push_back({{results[0][i].operand, results[1][i].operand}, i});
    }
  }
  for (const std::string& name : use.assigned) {
    const auto& first = branches[0].variables();
    const auto& second = branches[1].variables();
    if (!first.contains(name) || !second.contains(name)) continue;
    choices.push_back({{first.at(name).operand, second.at(name).operand}, 0, name});
  }
  if (choices.empty()) return absl::OkStatus();
  Emitter::Inputs operands;
  for (const size_t i : passed) operands.emplace_back(arguments[i].outer.operand);
  return EmitChoices(node, condition, branches, choices, operands);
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

// The shape that a carried value keeps through all passes, as far as one pass shows. Where
// inference has lost a size, it stays the same only if it is among the `believed` ones.
DeclaredShape LastingShape(const DeclaredShape& before, const DeclaredShape& after,
                           const Dimensions& believed) {
  if (before.is_exact || after.is_exact) return EitherShape(before, after);
  Dimensions shape = before.dimensions;
  if (after.has_rank() && after.dimensions.size() != shape.size()) return {};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = after.has_rank() ? after.dimensions[axis] : 0;
    if (size == 0 ? believed[axis] == 0 : size != shape[axis]) shape[axis] = 0;
  }
  return {shape};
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
    NNHAL_ASSIGN_OR_RETURN(Body body, loop.LowerBody());
    NNHAL_ASSIGN_OR_RETURN(const OperandId test, loop.LowerTest());
    return loop.Emit(test, std::move(body.pass).Finish(body.outputs));
  }

 private:
  struct Body {
    SubgraphLowering pass;
    std::vector<OperandId> outputs;
  };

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
    if (moves_test_) arguments_.push_back({{answer}, node_.Info(answer)});
    ChooseCarried(use.assigned);
    return node_.status();
  }

  // What the body only passes on is not carried. It comes last, as an input-only operand.
  void ChooseCarried(const std::set<std::string>& assigned) {
    std::vector<size_t> unchanged;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const auto& [outer, info, variable] = arguments_[i];
      if (outer.resource) continue;
      const bool changes = i < count_ ? body_->inputs[i] != body_->outputs[i]
                                      : !variable || assigned.contains(*variable);
      (changes ? carried_ : unchanged).push_back(i);
    }
    if (carried_.empty()) std::swap(carried_, unchanged);  // WHILE needs a result.
    passed_ = carried_;
    std::ranges::copy_if(unchanged, std::back_inserter(passed_),
                         [&](size_t i) { return MustBePassed(node_, arguments_[i].outer); });
  }

  // Lowers one pass, and gives the next value of each argument.
  absl::StatusOr<std::vector<Binding>> LowerPass(SubgraphLowering& pass) {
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
      Emitter inner = pass.emitter();
      const std::optional<std::string>& variable = arguments_[i].variable;
      next.push_back(variable ? pass.variables().at(*variable)
                              : Binding{AsCondition(inner, answer[0])});
    }
    return next;
  }

  // Lowers the body until the shapes that it gives are ones that it takes.
  absl::StatusOr<Body> LowerBody() {
    while (true) {
      SubgraphLowering pass(node_, arguments_, passed_);
      NNHAL_ASSIGN_OR_RETURN(const std::vector<Binding> next, LowerPass(pass));
      std::vector<OperandId> outputs;
      bool is_settled = true;
      for (const size_t i : carried_) {
        OperandInfo& before = arguments_[i].info;
        const OperandInfo after = pass.emitter().Info(outputs.emplace_back(next[i].operand));
        if (!SameEncoding(before, after)) {
          const std::optional<std::string>& variable = arguments_[i].variable;
          return InvalidArgument(variable ? "variable " + Quoted(*variable) : Text("value ", i),
                                 " enters the body as ", before, ", and leaves it as ", after);
        }
        const Dimensions believed = i < count_
                                        ? BelievedSizes(body_->tensors[body_->inputs[i]],
                                                        node_.graph().trust(), before.dimensions)
                                        : Dimensions(before.rank(), 0);
        const DeclaredShape lasting = LastingShape(before.shape(), after.shape(), believed);
        is_settled &= before.shape() == lasting;
        before = before.WithDeclaredShape(lasting);
      }
      if (is_settled) return Body{std::move(pass), std::move(outputs)};
    }
  }

  absl::StatusOr<OperandId> LowerTest() {
    SubgraphLowering test(node_, arguments_, passed_);
    std::vector<Binding> answer;
    if (moves_test_) {
      answer = {test.arguments().back()};
    } else {
      NNHAL_ASSIGN_OR_RETURN(answer, test.Call(test_graph_, test.arguments().first(count_), 1));
    }
    Emitter inner = test.emitter();
    const OperandId condition = AsCondition(inner, answer[0]);
    return std::move(test).Finish({&condition, 1});
  }

  absl::Status Emit(OperandId test, OperandId body) {
    Emitter::Inputs inputs = {test, body};
    for (const size_t i : passed_) inputs.emplace_back(arguments_[i].outer.operand);
    std::vector<std::optional<OperandInfo>> infos;
    infos.reserve(carried_.size());
    for (const size_t i : carried_) infos.emplace_back(arguments_[i].info);
    const std::vector<OperandId> results = node_.builder().ApplyMany(kWhile, inputs, infos);
    for (size_t i = 0; i < carried_.size(); ++i) arguments_[carried_[i]].outer = {results[i]};
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const auto& [last, info, variable] = arguments_[i];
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
  std::vector<size_t> carried_;  // Both index the arguments.
  std::vector<size_t> passed_;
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
