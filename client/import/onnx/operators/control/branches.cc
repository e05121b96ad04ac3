// If. Exporters write one wherever their source asks about a shape, as in
//
//   y = x.squeeze(-1)   ->   y = If(shape(x)[-1] == 1, Squeeze(x), x)
//
// With that size open, y has either of two ranks, and most operators need to know which. So the
// nodes after the If are lowered in both branches, for as long as such a value is in use. Often one
// branch then turns out to be invalid. The other takes the place of the If, and a run that would
// have taken the invalid one fails.
#include <algorithm>
#include <array>
#include <utility>

#include "client/import/onnx/operators/control/family.h"

namespace nnhal::onnx {
namespace {

// Each If that takes nodes in, among nodes that another has taken in, doubles them.
constexpr int kMostOverlappingIfs = 4;

constexpr std::string_view kBranches[] = {"then_branch", "else_branch"};

absl::StatusOr<std::vector<Value>> CallBranch(NodeLowering& node, const Scope& scope, int side) {
  NNHAL_ASSIGN_OR_RETURN(const Graph* graph, node.GraphAttribute(kBranches[side]));
  NNHAL_ASSIGN_OR_RETURN(std::vector<Value> outputs, CallGraph(scope, *graph, {}), kBranches[side]);
  return outputs;
}

Result YieldAll(NodeLowering& node, const std::vector<Value>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) node.YieldValue(i, outputs[i]);
  return OperandId();
}

Operands TensorsIn(const Value& value) {
  return value.sequence != nullptr ? *value.sequence : Operands{value.operand};
}

// A value of the same kind with other tensors.
Value Like(const Value& value, Operands tensors) {
  return value.sequence != nullptr ? SequenceOf(std::move(tensors)) : Value{tensors[0]};
}

bool AreSameKind(const Value& a, const Value& b) {
  if (a.sequence == nullptr || b.sequence == nullptr) return a.sequence == b.sequence;
  return a.sequence->size() == b.sequence->size();
}

// An If whose condition only a run knows.
class Fork {
 public:
  Fork(NodeLowering& node, OperandId condition)
      : node_(node),
        condition_(condition),
        choice_(node),
        sides_{node.scope().Inside(choice_.branch(0)), node.scope().Inside(choice_.branch(1))},
        compared_(node.scope().queue()) {}

  Result Lower() && {
    const std::array faults = {Enter(0), Enter(1)};
    if (!faults[0].ok() && !faults[1].ok())
      return faults[absl::IsInvalidArgument(faults[1]) ? 0 : 1];
    for (const int side : {0, 1}) {
      if (!faults[side].ok()) return Without(side, faults[side]);
    }
    NNHAL_RETURN_IF_ERROR(Compare(node_.source()));
    while (Taken(0) != Taken(1) || Taken(0) < end_) {
      const int side = Taken(0) <= Taken(1) ? 0 : 1;
      const Node& next = *sides_[side].queue().Take();
      if (const absl::Status fault = sides_[side].AddNode(next); !fault.ok()) {
        return Without(side, WithContext(fault, NodeLabel(next)));
      }
      while (Taken(0) == Taken(1) && compared_.taken() < Taken(0)) {
        NNHAL_RETURN_IF_ERROR(Compare(*compared_.Take()));
      }
    }
    return Join();
  }

 private:
  using Pair = std::array<Value, 2>;

  size_t Taken(int side) { return sides_[side].queue().taken(); }
  bool IsNeeded(std::string_view name) { return sides_[0].queue().IsNeeded(name); }

  absl::Status Enter(int side) {
    Region& branch = choice_.branch(side);
    if (const OperandInfo info = node_.Info(node_.Input(0)); IsFullyKnown(info)) {
      sides_[side].Bind(node_.source().inputs[0], Value{branch.IntegerConstant(info, {1 - side})});
    }
    NNHAL_ASSIGN_OR_RETURN(const std::vector<Value> outputs, CallBranch(node_, sides_[side], side));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node_.WantsOutput(i)) sides_[side].Bind(node_.source().outputs[i], outputs[i]);
    }
    return branch.status();
  }

  absl::StatusOr<Pair> Read(std::string_view name) const {
    Pair pair;
    for (const int side : {0, 1}) {
      NNHAL_ASSIGN_OR_RETURN(pair[side], sides_[side].Read(name));
    }
    return pair;
  }

  // Notes what a node gives that is needed later, and whether its readers must be taken in too.
  absl::Status Compare(const Node& node) {
    const bool may_take_more = compared_.branch_depth() < kMostOverlappingIfs;
    for (const std::string& name : node.outputs) {
      if (!IsNeeded(name)) continue;
      names_.push_back(name);
      NNHAL_ASSIGN_OR_RETURN(const Pair pair, Read(name));
      if (may_take_more && !AreAlike(pair)) end_ = std::max(end_, compared_.EndOfReads(name));
    }
    return node_.status();
  }

  bool AreAlike(const Pair& pair) {
    const Operands first = TensorsIn(pair[0]);
    return node_.Spend(std::ssize(first)) && AreSameKind(pair[0], pair[1]) &&
           std::ranges::equal(first, TensorsIn(pair[1]),
                              [&](OperandId a, OperandId b) { return AreAlike(a, b); });
  }

  // Whether the nodes that read a result of IF would know enough of it.
  bool AreAlike(OperandId a, OperandId b) {
    const Region& first = choice_.branch(0);
    const Region& second = choice_.branch(1);
    const OperandInfo info = first.Info(a);
    if (first.HasRank(a) != second.HasRank(b) || info.rank() != second.Info(b).rank()) return false;
    if (info.rank() > 1 || (!IsIndex(info.type) && info.type != spec::kB8)) return true;
    // It may be a shape. Once ranks have differed, known numbers tend to follow from them.
    const auto is_known = [](const Region& in, OperandId x) {
      return in.IsConstant(x) || in.NoteOn(x).elements;
    };
    return info == second.Info(b) &&
           (end_ == 0 || AreOneConstant(a, b) || !(is_known(first, a) || is_known(second, b)));
  }

  bool AreOneConstant(OperandId a, OperandId b) {
    const ModelBuilder& first = choice_.branch(0).builder();
    const ModelBuilder& second = choice_.branch(1).builder();
    if (!first.IsConstant(a) || !second.IsConstant(b) || first.Info(a) != second.Info(b)) {
      return false;
    }
    const std::span<const std::byte> bytes = first.ConstantBytes(a);
    return bytes.data() == second.ConstantBytes(b).data() ||
           (std::ssize(bytes) <= kMaxParameterBytes &&
            std::ranges::equal(bytes, second.ConstantBytes(b)));
  }

  // The value after the IF, with no operand for each tensor that will be one of its results.
  absl::StatusOr<Operands> AddResults(std::string_view name, const Pair& pair) {
    if (!AreSameKind(pair[0], pair[1])) {
      return Unsupported(Quoted(name), " is a sequence whose length only a run knows");
    }
    Operands tensors = TensorsIn(pair[0]);
    const Operands others = TensorsIn(pair[1]);
    const Region& first = choice_.branch(0);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const OperandId x = std::exchange(tensors[i], {});
      if (AreOneConstant(x, others[i])) {
        tensors[i] = node_.builder().SharedConstant(first.Info(x), first.builder(), x);
      } else {
        choice_.AddResult(x, others[i], Quoted(name));
      }
    }
    return tensors;
  }

  Result Join() {
    std::erase_if(names_, [&](std::string_view name) { return !IsNeeded(name); });
    std::vector<std::pair<Value, Operands>> joined;
    for (const std::string_view name : names_) {
      NNHAL_ASSIGN_OR_RETURN(const Pair pair, Read(name));
      NNHAL_ASSIGN_OR_RETURN(Operands tensors, AddResults(name, pair));
      joined.emplace_back(pair[0], std::move(tensors));
    }
    NNHAL_ASSIGN_OR_RETURN(const Operands results, std::move(choice_).Emit(condition_));
    Scope& scope = node_.scope();
    auto next = results.begin();
    for (size_t i = 0; i < names_.size(); ++i) {
      auto& [kind, tensors] = joined[i];
      for (OperandId& x : tensors) x = x.index < 0 ? *next++ : x;
      scope.Bind(names_[i], Like(kind, std::move(tensors)));
    }
    scope.queue() = compared_;
    // Any operand will do for an output that nothing reads any more.
    for (size_t i = 0; i < node_.output_count(); ++i) {
      const std::string& name = node_.source().outputs[i];
      node_.YieldValue(i, IsNeeded(name) ? *scope.Read(name) : Value{condition_});
    }
    return OperandId();
  }

  // Lowers the other branch in place of the If. Its constants stay such, if anything else is left
  // to carry the check.
  Result Without(int side, const absl::Status& fault) {
    if (!absl::IsInvalidArgument(fault)) return fault;
    NNHAL_ASSIGN_OR_RETURN(std::vector<Value> outputs, CallBranch(node_, node_.scope(), 1 - side));
    const OperandId is_valid =
        side == 1 ? condition_ : node_.Apply(OperationType::kLogicalNot, {condition_});
    const std::string why =
        Text("this run takes the ", kBranches[side], ", which is invalid (", fault.message(), ")");
    bool is_checked = false;
    for (const bool takes_constants : {false, true}) {
      for (size_t i = 0; i < outputs.size() && !(takes_constants && is_checked); ++i) {
        if (!node_.scope().queue().IsNeeded(node_.source().outputs[i])) continue;
        Operands tensors = TensorsIn(outputs[i]);
        for (OperandId& x : tensors) {
          if (node_.IsEmpty(x) || node_.IsConstant(x) != takes_constants) continue;
          x = Require(node_, x, is_valid, why);
          is_checked = true;
        }
        outputs[i] = Like(outputs[i], std::move(tensors));
      }
    }
    return YieldAll(node_, outputs);
  }

  NodeLowering& node_;
  const OperandId condition_;
  importer::Conditional choice_;
  std::array<Scope, 2> sides_;
  NodeQueue compared_;                   // As far as both sides have come.
  size_t end_ = 0;                       // How many of the graph's nodes they must take.
  std::vector<std::string_view> names_;  // That the sides have bound.
};

Result If(NodeLowering& node) {
  for (const std::string_view name : kBranches) {
    NNHAL_ASSIGN_OR_RETURN(const Graph* graph, node.GraphAttribute(name));
    if (!graph->inputs.empty() || graph->outputs.size() != node.output_count()) {
      return InvalidArgument(name, " needs no inputs, and ",
                             Counted(node.output_count(), "output"));
    }
  }
  const OperandId condition = TruthOf(node, node.Input(0));
  NNHAL_RETURN_IF_ERROR(node.status());
  const std::optional<bool> holds = KnownTruth(node, condition);
  if (!holds) return Fork(node, condition).Lower();
  NNHAL_ASSIGN_OR_RETURN(const auto outputs, CallBranch(node, node.scope(), *holds ? 0 : 1));
  return YieldAll(node, outputs);
}

constexpr OperatorRule kRules[] = {{"If", If, 1, 0, "else_branch then_branch"}};

}  // namespace

std::span<const OperatorRule> BranchRules() { return kRules; }

}  // namespace nnhal::onnx
