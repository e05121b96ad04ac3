// The operators for which the data decides the size of a result.
#include <algorithm>
#include <numeric>

#include "client/import/onnx/operators/shapes/family.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// A row of coordinates for each true element.
OperandId TruePlaces(Emitter& to, OperandId condition, int rank) {
  return to.Apply(built_in::kWhere, {condition}, {{spec::kI64, {0, rank}}});
}

Result NonZero(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  const OperandId condition = node.Convert(node.Input(0), BoolTensor({}));
  if (rank > 0) return node.Transpose(TruePlaces(node, condition, rank), {1, 0});
  const OperandId places = TruePlaces(node, node.Reshape(condition, {1}), 1);
  return node.Slice(node.Transpose(places, {1, 0}), 0, 0, 0);
}

// Input 0 and the node's axis. Without one, it is the only axis of the flattened input.
struct Along {
  OperandId x;
  int axis = 0;
};
absl::StatusOr<Along> ReadAxis(NodeLowering& node) {
  if (!node.Has("axis")) return Along{node.Reshape(node.Input(0), {-1})};
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis"), rank));
  return Along{node.Input(0), axis};
}

Result Compress(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Along input, ReadAxis(node));
  NNHAL_RETURN_IF_ERROR(node.InputRank(1, 1, 1).status());
  return node.Gather(input.x, input.axis, node.Reshape(TruePlaces(node, node.Input(1), 1), {-1}));
}

Result Unique(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Along input, ReadAxis(node));
  const Sizes shape = node.Shape(input.x);
  NNHAL_RETURN_IF_ERROR(node.status());
  Dimensions order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + input.axis, order.begin() + input.axis + 1);
  const OperandInfo list = Shaped({spec::kI64}, {shape[input.axis]});
  const std::vector<OperandId> results =
      node.ApplyMany(built_in::kUnique, {node.Transpose(input.x, order), node.Flag("sorted", true)},
                     {list, list, list, Int32Tensor({1})});
  const OperandId firsts = node.Slice(results[1], 0, 0, results[3]);
  node.Yield(1, firsts);
  node.Yield(2, results[0]);
  node.Yield(3, node.Slice(results[2], 0, 0, results[3]));
  return node.Gather(input.x, input.axis, firsts);
}

constexpr OperatorRule kRules[] = {
    {"Compress", Compress, 2, 0, "axis"},
    {"NonZero", NonZero},
    {"Unique", Unique, 1, 0, "axis sorted"},
};

}  // namespace

std::span<const OperatorRule> SelectingOperators() { return kRules; }

}  // namespace nnhal::onnx
