#include "client/import/onnx/operators/attention/heads.h"

namespace nnhal::onnx {

using enum OperationType;

absl::StatusOr<int64_t> HeadCount(NodeLowering& node, std::string_view name) {
  const int64_t count = node.Int(name);
  if (count >= 1 && count <= INT32_MAX) return count;
  return InvalidArgument("attribute ", Quoted(name), " must be 1 to ", INT32_MAX, ", got ", count);
}

OperandId SplitHeads(Emitter& to, OperandId x, const Size& heads) {
  const Sizes shape = to.Shape(x);
  if (shape.size() != 3) {
    return to.Fail(InvalidArgument("joined heads must have rank 3, got ", shape.size()));
  }
  const Size& width = shape[2];
  if (width.value && heads.value > 0 && *width.value % *heads.value != 0) {
    return to.Fail(InvalidArgument("a size of ", *width.value, " does not divide into ",
                                   *heads.value, " heads"));
  }
  const Sizes apart = {shape[0], shape[1], heads, to.Combine(kDiv, width, heads)};
  return to.Transpose(to.Reshape(x, apart), {0, 2, 1, 3});
}

OperandId MergeHeads(Emitter& to, OperandId x) {
  const Sizes shape = to.Shape(x);
  if (shape.size() != 4) {
    return to.Fail(InvalidArgument("heads must have rank 4, got ", shape.size()));
  }
  return to.Reshape(to.Transpose(x, {0, 2, 1, 3}),
                    {shape[0], shape[2], to.Combine(kMul, shape[1], shape[3])});
}

Size SizeOf(Emitter& to, OperandId x, int axis) {
  const Sizes shape = to.Shape(x);
  if (axis < std::ssize(shape)) return shape[axis];
  to.Fail(InvalidArgument("there is no axis ", axis, " in ", to.Info(x)));
  return 0;
}

OperandId AppendTokens(Emitter& to, OperandId past, OperandId x) {
  if (to.Rank(past) != 4) {
    return to.Fail(InvalidArgument("a past state must have rank 4, got ", to.Info(past)));
  }
  return to.Concatenate({past, x}, kTokenAxis, to.Encoding(x));
}

OperandId TokenCoordinates(Emitter& to, const Sizes& shape, OperandId batches, OperandId tokens) {
  // A sum broadcasts each along the axes that it lacks.
  const auto in_column = [&](OperandId x, const Sizes& unit) {
    return to.Binary(kMul, x, to.Vector(unit));
  };
  const OperandId heads = in_column(Count(to, shape[1], 1), {0, 1, 0});
  const OperandId matrices = to.Binary(kAdd, in_column(batches, {1, 0, 0}), heads);
  return to.Binary(kAdd, matrices, in_column(tokens, {0, 0, 1}));
}

OperandId Count(Emitter& to, const Size& count, int axis, OperandType type) {
  Sizes shape(4, 1);
  shape[axis] = count;
  return to.Reshape(to.Iota(count, type), shape);
}

}  // namespace nnhal::onnx
