#include "client/import/onnx/operators/math/reductions.h"

#include <algorithm>

#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {

using enum OperationType;

// Inference finds the sizes where the axes are known. Otherwise their number gives the rank.
OperandId Reduce(Emitter& to, OperationType type, OperandId x, const Sizes& axes, bool keep_dims) {
  if (axes.empty()) return x;
  OperandInfo result = to.Encoding(x);
  if (!keep_dims || to.HasRank(x)) {
    const int rank = to.Rank(x);
    if (std::ssize(axes) > rank) {
      return to.Fail(InvalidArgument("a tensor of rank ", rank, " cannot be reduced along ",
                                     axes.size(), axes.size() == 1 ? " axis" : " axes"));
    }
    result = Shaped(result, Sizes(keep_dims ? rank : rank - axes.size(), -1));
  }
  const OperandId list = to.Vector(axes);
  if (type == kMean) return to.Apply(type, {x, list, keep_dims ? 1 : 0}, result);
  if (result.type == spec::kI32 && (type == kReduceSum || type == kReduceProd)) {
    return to.Apply(built_in::General(type), {x, list, keep_dims, /*wraps=*/true}, result);
  }
  return to.Apply(type, {x, list, keep_dims}, result);
}

absl::StatusOr<ChosenAxis> ChooseAxis(Emitter& to, const Sizes& shape, const Size& axis) {
  const int rank = static_cast<int>(shape.size());
  if (axis.value) {
    NNHAL_ASSIGN_OR_RETURN(const int index, NodeLowering::Axis(*axis.value, rank));
    return ChosenAxis{index, shape[index]};
  }
  const Size index = to.Choose(kLess, axis, 0, to.Combine(kAdd, axis, rank), axis);
  return ChosenAxis{index, to.Gather(to.Vector(shape), 0, to.Vector({index}))};
}

namespace {

// Along a node's axes.
struct Reducer {
  Real operator()(OperationType type, Real x) const {
    return {x.to(), Reduce(x.to(), type, x.id(), axes, keep_dims)};
  }

  Sizes axes;
  bool keep_dims;
};

absl::StatusOr<Sizes> ReducedAxes(NodeLowering& node) {
  Sizes axes;
  if (node.HasList("axes", 1)) {
    NNHAL_ASSIGN_OR_RETURN(axes, node.List("axes", 1));
  }
  if (axes.empty() && !node.Flag("noop_with_empty_axes")) {
    NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
    for (int axis = 0; axis < rank; ++axis) axes.emplace_back(axis);
  }
  if (!node.HasRank(node.Input(0)) || !std::ranges::all_of(axes, &Size::known)) return axes;

  // An axis may be listed twice, which must not count against the result's rank.
  Dimensions distinct;
  for (const Size& listed : axes) {
    NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(*listed.value, node.Rank(node.Input(0))));
    if (std::ranges::count(distinct, axis) == 0) distinct.push_back(axis);
  }
  return Sizes(distinct.begin(), distinct.end());
}

template <Real (*kFormula)(const Reducer&, Real)>
Result ReductionRule(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes axes, ReducedAxes(node));
  const Real x = RealInput(node, 0);
  return kFormula({axes, node.Flag("keepdims", true)}, x).As(x.type()).id();
}

template <OperationType kType, OperationType kOfBooleans = kType>
Real Plain(const Reducer& reduce, Real x) {
  return reduce(x.type() == spec::kB8 ? kOfBooleans : kType, x);
}

Real SumSquare(const Reducer& reduce, Real x) {
  x = x.Widened();
  return reduce(kReduceSum, x * x);
}

Real L1(const Reducer& reduce, Real x) { return reduce(kReduceSum, Abs(x)); }
Real L2(const Reducer& reduce, Real x) { return Sqrt(SumSquare(reduce, x.AsFloats())); }
Real LogSum(const Reducer& reduce, Real x) { return Log(reduce(kReduceSum, x.AsFloats())); }

// The greatest element is taken out first, so that nothing overflows, unless it is infinite.
Real LogSumExp(const Reducer& reduce, Real x) {
  x = x.AsFloats();
  const Real greatest = Reducer{reduce.axes, /*keep_dims=*/true}(kReduceMax, x);
  const Real shift = Where(Abs(greatest) < kInfinity, greatest, 0);
  return LogSum(reduce, Exp(x - shift)) + (reduce.keep_dims ? shift : reduce(kReduceMax, shift));
}

constexpr std::string_view kAttributes = "axes keepdims noop_with_empty_axes";

constexpr OperatorRule kRules[] = {
    {"ReduceL1", ReductionRule<L1>, 1, 1, kAttributes},
    {"ReduceL2", ReductionRule<L2>, 1, 1, kAttributes},
    {"ReduceLogSum", ReductionRule<LogSum>, 1, 1, kAttributes},
    {"ReduceLogSumExp", ReductionRule<LogSumExp>, 1, 1, kAttributes},
    {"ReduceMax", ReductionRule<Plain<kReduceMax, kReduceAny>>, 1, 1, kAttributes},
    {"ReduceMean", ReductionRule<Plain<kMean>>, 1, 1, kAttributes},
    {"ReduceMin", ReductionRule<Plain<kReduceMin, kReduceAll>>, 1, 1, kAttributes},
    {"ReduceProd", ReductionRule<Plain<kReduceProd>>, 1, 1, kAttributes},
    {"ReduceSum", ReductionRule<Plain<kReduceSum>>, 1, 1, kAttributes},
    {"ReduceSumSquare", ReductionRule<SumSquare>, 1, 1, kAttributes},
};

}  // namespace

std::span<const OperatorRule> ReductionRules() { return kRules; }

}  // namespace nnhal::onnx
