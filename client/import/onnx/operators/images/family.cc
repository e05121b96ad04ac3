#include "client/import/onnx/operators/images/family.h"

#include <algorithm>
#include <numeric>

namespace nnhal::onnx {

Sizes SpatialSizes(const Sizes& shape) {
  return {shape.begin() + std::min<size_t>(kFirstSpatialAxis, shape.size()), shape.end()};
}

Sizes Joined(Sizes head, const Sizes& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

Sizes AxesBetween(int64_t first, int64_t end) {
  Sizes axes;
  for (int64_t axis = first; axis < end; ++axis) axes.emplace_back(axis);
  return axes;
}

OperandId MoveAxis(Emitter& to, OperandId x, int from, int place) {
  Dimensions order(to.Rank(x));
  if (!to.status().ok()) return {};
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + place, from);
  return to.Transpose(x, order);
}

OperandId DropHeight(Emitter& to, OperandId x) {
  const OperandInfo info = to.Info(x);
  if (info.rank() != 4) return {};
  const Dimensions& shape = info.dimensions;
  return to.Apply(OperationType::kSqueeze, {x, to.Vector({kFirstSpatialAxis})},
                  to.Encoding(x).WithShape({shape[0], shape[1], shape[3]}));
}

absl::Status ExpectFloats(NodeLowering& node, size_t i) {
  const OperandType type = node.Info(node.Input(i)).type;
  if (IsFloat(ElementTypeOf(type))) return node.status();
  return InvalidArgument("input ", i, " must have floats, got ", type);
}

Rules ImageOperators() {
  return Join({ConvolutionRules(), PoolingRules(), UnpoolingRules(), ResizingRules(), GridRules(),
               RegionRules(), SuppressionRules(), ImageNormRules()});
}

}  // namespace nnhal::onnx
