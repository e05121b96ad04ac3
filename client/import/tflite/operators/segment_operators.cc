// The operators that put slices into groups, and combine each group.
#include <limits>

#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/operators/reducer.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// What combines no values. LiteRT's extremes are finite.
double IdentityOf(OperationType reducer, OperandType type) {
  if (reducer == kMul) return 1;
  if (IsPlainInteger(type)) {
    const auto [lowest, highest] = RangeOf(ElementTypeOf(type));
    return reducer == kMaximum ? lowest : highest;
  }
  return reducer == kMaximum ? std::numeric_limits<float>::lowest()
                             : std::numeric_limits<float>::max();
}

// A tensor of `shape`, in which each slice is the sum of the `updates` whose indices name it.
OperandId AddUp(Emitter& to, OperandId indices, OperandId updates, const Sizes& shape) {
  return to.Apply(built_in::kScatterNd, {indices, updates, to.Vector(shape)},
                  Shaped(to.Info(updates), shape));
}

// The ids have the data's leading axes, and name a segment for each slice. A negative one has none.
absl::Status ReduceIntoSegments(NodeLowering& node, const Size& count) {
  Sizes shape = node.InputShape(0);
  const int leading = node.InputRank(1);
  if (leading > std::ssize(shape)) return InvalidArgument("the ids have more axes than the data");
  const Size length = node.Product(shape, 0, leading);
  const Size inner = node.Product(shape, leading, shape.size());
  const OperandId data = node.Reshape(node.NumberInput(0), {length, inner});
  // A first row takes what is dropped.
  const Sizes all = {node.Combine(kAdd, count, 1), inner};
  const OperandId ids = WithScalar(node, kMaximum, node.IndexInput(1), -1);
  const OperandId rows = node.Reshape(WithScalar(node, kAdd, ids, 1), {length, 1});
  const OperationType reducer = node.counterpart();
  OperandId x;
  if (reducer == kAdd) {
    x = AddUp(node, rows, data, all);
  } else {
    x = node.BroadcastTo(node.Scalar(data, IdentityOf(reducer, node.Info(data).type)), all);
    x = node.Apply(built_in::kScatterNd,
                   {rows, data, x, static_cast<int32_t>(ScatterReductionOf(reducer))},
                   Shaped(node.Info(data), all));
  }
  shape.insert(shape.erase(shape.begin(), shape.begin() + leading), count);
  return node.YieldNumber(node.Reshape(node.Slice(x, 0, 1, count), shape));
}

absl::Status UnsortedSegments(NodeLowering& node) {
  const Sizes count = node.Elements(node.Input(2));
  if (count.size() != 1) return InvalidArgument("the count needs 1 value, got ", count.size());
  return ReduceIntoSegments(node, count[0]);
}

// The last id is the greatest.
absl::Status SortedSegments(NodeLowering& node) {
  const Sizes length = node.InputShape(1);
  if (length.size() != 1) return InvalidArgument("the ids must be a vector");
  if (length[0].Is(0)) return ReduceIntoSegments(node, 0);
  const Sizes last =
      node.Elements(node.Slice(node.Input(1), 0, node.Combine(kSub, length[0], 1), 1));
  NNHAL_RETURN_IF_ERROR(node.status());
  return ReduceIntoSegments(node, node.Combine(kAdd, last[0], 1));
}

// The inputs are ids, the place of each in a sparse tensor, that tensor's shape, a weight for each
// id, and a table. The rows of the table are combined along the sparse tensor's last axis.
absl::Status LookUpSparse(NodeLowering& node) {
  const Combiner combiner = node.options().combiner;
  if (combiner < Combiner::kSum || combiner > Combiner::kRootOfSquares) {
    return Unsupported("combiner ", static_cast<int32_t>(combiner), " is unknown");
  }
  Sizes groups = node.Elements(node.Input(2));
  const Sizes table = node.InputShape(4);
  if (groups.empty() || table.empty()) return InvalidArgument("neither shape can be empty");
  groups.pop_back();
  Sizes shape = groups;
  shape.insert(shape.end(), table.begin() + 1, table.end());
  OperandId places = node.Slice(node.Input(1), 1, 0, std::max<int64_t>(std::ssize(groups), 1));
  if (groups.empty()) {  // All ids are in one.
    places = WithScalar(node, kMul, places, 0);
    groups = {1};
  }
  const auto add_up = [&](OperandId rows, const Size& length) {
    Sizes sums = groups;
    sums.push_back(length);
    return AddUp(node, places, rows, sums);
  };
  const Size width = node.Product(table, 1, table.size());
  const OperandId matrix = node.Reshape(node.NumberInput(4), {table[0], width});
  const OperandId weights = node.Reshape(node.Input(3), {-1, 1});
  OperandId x = add_up(node.Binary(kMul, node.Gather(matrix, 0, node.Input(0)), weights), width);
  if (combiner != Combiner::kSum) {
    const OperandId total =
        combiner == Combiner::kMean
            ? add_up(weights, 1)
            : node.Apply(kSqrt, {add_up(node.Binary(kMul, weights, weights), 1)});
    const OperandId one = node.Scalar(weights, 1);
    const OperandId members = add_up(node.BroadcastTo(one, node.Shape(weights)), 1);
    x = node.Binary(kDiv, x, node.Select(WithScalar(node, kEqual, members, 0), one, total));
  }
  return node.Yield(node.Reshape(x, shape));
}

// The values as they first appear, and each element's place among them.
absl::Status Unique(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const Sizes shape = node.Shape(x);
  if (shape.size() != 1) return InvalidArgument("the input must have rank 1");
  const OperandInfo list = Shaped(Int32Tensor({}), shape);
  const std::vector<OperandId> results =
      node.ApplyMany(built_in::kUnique, {x, /*sorted=*/false},
                     {Shaped(node.OutputInfo(1), shape), list, list, Int32Tensor({1})});
  NNHAL_RETURN_IF_ERROR(node.Yield(node.Gather(x, 0, node.Slice(results[1], 0, 0, results[3]))));
  return node.Yield(results[0], 1);
}

constexpr OperatorRule kRules[] = {
    {"EMBEDDING_LOOKUP_SPARSE", kAdd, LookUpSparse, 5},
    {"SEGMENT_SUM", kAdd, SortedSegments, 2},
    {"UNIQUE", built_in::kUnique, Unique, 1, 0, 2},
    {"UNSORTED_SEGMENT_MAX", kMaximum, UnsortedSegments, 3},
    {"UNSORTED_SEGMENT_MIN", kMinimum, UnsortedSegments, 3},
    {"UNSORTED_SEGMENT_PROD", kMul, UnsortedSegments, 3},
    {"UNSORTED_SEGMENT_SUM", kAdd, UnsortedSegments, 3},
};

}  // namespace

std::span<const OperatorRule> SegmentOperators() { return kRules; }

}  // namespace nnhal::tflite
