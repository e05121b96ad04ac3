// The operators that weigh the elements along one axis against each other.
#include <numeric>
#include <utility>

#include "client/import/common/arithmetic.h"
#include "client/import/common/indexing.h"
#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// The int32 index of the first extreme along `axis`, which the result lacks.
OperandId FindExtreme(Emitter& to, OperationType type, OperandId x, int axis) {
  const OperandInfo input = to.Info(x);
  if (!to.status().ok()) return {};
  // NNAPI's refuses an input with no rows.
  return to.Apply(IsFullyKnown(input) ? type : built_in::General(type), {x, axis},
                  Shaped(Int32Tensor({}), Sizes(input.rank() - 1, -1)));
}

template <OperationType kType>
Result ArgExtreme(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputShape(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", 0), std::ssize(shape)));
  OperandId x = node.Input(0);
  const bool wants_last = node.Flag("select_last_index");
  if (wants_last) x = node.Apply(kReverse, {x, node.Vector({axis})});
  OperandId index = node.Convert(FindExtreme(node, kType, x, axis), {spec::kI64});
  if (wants_last) {
    const OperandId last = node.Vector({node.Combine(kSub, shape[axis], 1)}, spec::kI64);
    index = node.Binary(kSub, node.Reshape(last, {}), index);
  }
  shape[axis] = 1;
  return node.Flag("keepdims", true) ? node.Reshape(index, shape) : index;
}

OperandId Hardmax(NodeLowering& node, OperandId x, int axis) {
  Sizes shape = node.Shape(x);
  if (node.IsEmpty(x) || !node.status().ok()) return x;
  Sizes line(shape.size(), 1);
  std::swap(line[axis], shape[axis]);
  const OperandId index = node.Reshape(FindExtreme(node, kArgmax, x, axis), shape);
  const OperandId places = node.Reshape(node.Iota(line[axis]), line);
  return node.Convert(node.Binary(kEqual, places, index), node.Encoding(x));
}

template <OperationType kType>
OperandId Softmax(NodeLowering& node, OperandId x, int axis) {
  return node.Apply(kType, {x, /*beta=*/1.0, axis});
}

// Before opset 13, all axes from `axis` on count as one.
template <OperandId (*kFunction)(NodeLowering&, OperandId, int axis)>
Result AlongAxis(NodeLowering& node) {
  const bool flattens = node.opset() < 13;
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", flattens ? 1 : -1), rank));
  const OperandId x = node.Input(0);
  if (!flattens || axis == rank - 1) return kFunction(node, x, axis);
  const Sizes shape = node.Shape(x);
  const Sizes matrix = {node.Product(shape, 0, axis), node.Product(shape, axis, rank)};
  return node.Reshape(kFunction(node, node.Reshape(x, matrix), 1), shape);
}

// They are the greatest of the opposites. Unlike -x, ~x never overflows. NaN ties with infinity.
importer::Ranking FindLeast(Real x, const Size& k) {
  Emitter& to = x.to();
  const Real opposites = x.is_float() ? Where(x < kInfinity, -x, -kInfinity) : ~x;
  const OperandId indices = importer::FindGreatest(to, opposites.id(), k).indices;
  const Sizes shape = to.Shape(x.id());
  if (!to.status().ok()) return {};
  const int last = static_cast<int>(shape.size()) - 1;
  const OperandId values = importer::GatherInBatches(to, x.id(), shape, last, last, indices);
  return {to.Reshape(values, to.Shape(indices)), indices};
}

// The result is sorted whether or not the node asks for that.
Result TopK(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", -1), rank));
  const Size k = node.opset() < 10 ? Size(node.Int("k")) : node.InputSize(1);
  Dimensions order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis], order.back());

  const OperandId x = node.Transpose(node.Input(0), order);
  const auto [values, indices] =
      node.Flag("largest", true) ? importer::FindGreatest(node, x, k) : FindLeast({node, x}, k);
  node.Yield(1, node.Convert(node.Transpose(indices, order), {spec::kI64}));
  return node.Transpose(values, order);
}

constexpr OperatorRule kRules[] = {
    {"ArgMax", ArgExtreme<kArgmax>, 1, 0, "axis keepdims select_last_index"},
    {"ArgMin", ArgExtreme<kArgmin>, 1, 0, "axis keepdims select_last_index"},
    {"Hardmax", AlongAxis<Hardmax>, 1, 0, "axis"},
    {"LogSoftmax", AlongAxis<Softmax<kLogSoftmax>>, 1, 0, "axis"},
    {"Softmax", AlongAxis<Softmax<kSoftmax>>, 1, 0, "axis"},
    {"TopK", TopK, 1, 1, "axis k largest sorted"},
};

}  // namespace

std::span<const OperatorRule> RankingRules() { return kRules; }

}  // namespace nnhal::onnx
