// The operators that make a tensor from attributes, from shapes, or from a few numbers.
#include <algorithm>

#include "client/import/common/indexing.h"
#include "client/import/onnx/operators/shapes/family.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

Result Constant(NodeLowering& node) {
  constexpr std::string_view kForms[] = {"value",        "sparse_value", "value_float",
                                         "value_floats", "value_int",    "value_ints"};
  const auto count = std::ranges::count_if(kForms, [&](auto name) { return node.Has(name); });
  if (count != 1) return InvalidArgument("it needs 1 attribute, got ", count);
  if (node.Has("value")) return node.TensorAttribute("value");
  if (node.Has("sparse_value")) return node.TensorAttribute("sparse_value");
  if (node.Has("value_float")) return node.Constant({spec::kF32}, {node.Float("value_float")});
  if (node.Has("value_int")) return node.IntegerConstant({spec::kI64}, {node.Int("value_int")});
  if (node.Has("value_floats")) {
    const std::vector<float> values = node.Floats("value_floats");
    return node.Constant({spec::kF32, {std::ssize(values)}}, {values.begin(), values.end()});
  }
  const Dimensions values = node.Ints("value_ints");
  return node.IntegerConstant({spec::kI64, {std::ssize(values)}}, {values.begin(), values.end()});
}

Result ConstantOfShape(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputSizes(0));
  const OperandId value =
      node.Has("value") ? node.TensorAttribute("value") : node.Constant({spec::kF32}, {0});
  return node.BroadcastTo(node.Reshape(value, {}), shape);
}

Result Identity(NodeLowering& node) {
  node.YieldValue(0, node.InputValue(0));
  return OperandId();
}

// It needs no rank.
OperandId ShapeAtRunTime(NodeLowering& node) {
  return node.Apply(built_in::kShape, {node.Input(0)}, {{spec::kI64, {0}}});
}

Result ShapeOf(NodeLowering& node) {
  const int64_t start = node.Int("start", 0);
  const int64_t end = node.Int("end", kMaxRank);
  if (!node.HasRank(node.Input(0))) {
    if (start == 0 && end >= kMaxRank) return ShapeAtRunTime(node);
    return node.Apply(kStridedSlice, {ShapeAtRunTime(node), node.Vector({start}),
                                      node.Vector({end}), node.Vector({1}), 0, 0, 0});
  }
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0));
  const auto at = [&](int64_t axis) {
    const int64_t rank = std::ssize(shape);
    return shape.begin() + std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return node.Vector(Sizes(at(start), std::max(at(start), at(end))), spec::kI64);
}

Result SizeOf(NodeLowering& node) {
  if (!node.HasRank(node.Input(0))) {
    return node.Apply(kReduceProd, {ShapeAtRunTime(node), node.Vector({0}), /*keep_dims=*/false},
                      Shaped({spec::kI64}, {}));
  }
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0));
  OperandId product = node.IntegerConstant({spec::kI64}, {1});
  for (const Size& size : shape) {
    product = node.Binary(kMul, product, node.Reshape(node.Vector({size}, spec::kI64), {}));
  }
  return product;
}

// RANGE takes no open start and no open float, and Iota needs only the count.
OperandId RealRange(Emitter& to, OperandId start, OperandId limit, OperandId step) {
  const OperandId quotient = to.Binary(kDiv, to.Binary(kSub, limit, start), step);
  const Sizes count = to.Elements(to.Convert(to.Apply(built_in::kCeil, {quotient}), {spec::kI64}));
  if (!to.status().ok()) return {};
  const OperandId steps = to.Iota(to.Combine(kMaximum, count[0], 0), to.Info(start).type);
  return to.Binary(kAdd, to.Binary(kMul, steps, step), start);
}

// Steps that lead away from the limit give nothing, where RANGE would fail.
OperandId IntegerRange(Emitter& to, OperandType type, const Size& start, const Size& limit,
                       const Size& step) {
  if (step.Is(1) && !start.known()) {
    const Size count = to.Choose(kLess, limit, start, 0, to.Combine(kSub, limit, start));
    return to.Binary(kAdd, to.Iota(count, type), to.Vector({start}, type));
  }
  const Size end = to.Choose(kGreater, step, 0, to.Combine(kMaximum, limit, start),
                             to.Combine(kMinimum, limit, start));
  return to.Apply(built_in::kRange,
                  {to.Vector({start}, type), to.Vector({end}, type), to.Vector({step}, type)});
}

Result Range(NodeLowering& node) {
  const OperandInfo encoding = node.Encoding(node.Input(0));
  OperandInfo computed = encoding;
  if (encoding.type == spec::kTensorInt16) computed = {spec::kI32};
  if (encoding.type == spec::kF16 || encoding.type == spec::kTensorBfloat16) {
    computed = node.Type("stash_type", {{spec::kF32}});
  }
  std::vector<OperandId> numbers = node.AllInputs();
  for (OperandId& number : numbers) {
    if (node.Info(number).type != encoding.type) return InvalidArgument("its inputs' types differ");
    number = node.Convert(node.Reshape(number, {}), computed);
  }
  if (!IsIndex(computed.type)) {
    if (!IsFloat(ElementTypeOf(computed.type)))
      return Unsupported("it does not take ", computed.type);
    return node.Convert(RealRange(node, numbers[0], numbers[1], numbers[2]), encoding);
  }
  Sizes sizes;
  for (const OperandId number : numbers) {
    std::ranges::copy(node.Elements(number), std::back_inserter(sizes));
  }
  NNHAL_RETURN_IF_ERROR(node.status());
  return node.Convert(IntegerRange(node, computed.type, sizes[0], sizes[1], sizes[2]), encoding);
}

// Compares each place's distance above the main diagonal with `k`, for the last two axes.
OperandId DiagonalMask(Emitter& to, const Sizes& shape, OperationType comparison, const Size& k) {
  const Size& rows = shape[shape.size() - 2];
  const OperandType type = to.IndexType({k});
  const OperandId row = to.Reshape(to.Iota(rows, type), {rows, 1});
  const OperandId column = to.Iota(shape.back(), type);
  if (k.Is(0)) return to.Binary(comparison, column, row);
  return to.Binary(comparison, to.Binary(kSub, column, row), to.Vector({k}));
}

Result EyeLike(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2, 2));
  const OperandId is_one = DiagonalMask(node, shape, kEqual, node.Int("k", 0));
  return node.Convert(is_one, node.Type("dtype", node.Encoding(node.Input(0))));
}

Result Trilu(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2));
  const Size k = node.HasInput(1) ? node.InputSize(1) : 0;
  const OperandId is_kept =
      DiagonalMask(node, shape, node.Flag("upper", true) ? kGreaterEqual : kLessEqual, k);
  return node.Select(is_kept, node.Input(0), node.Scalar(node.Input(0), 0));
}

Result OneHot(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", -1), rank + 1));
  const Sizes depth = node.Elements(node.Reshape(node.Convert(node.Input(1), {spec::kI64}), {}));
  NNHAL_RETURN_IF_ERROR(node.status());
  OperandId indices = node.Convert(node.Input(0), {spec::kI64});
  if (node.opset() >= 11) indices = FromFront(node, indices, depth);
  const OperandId is_hot = importer::OneHotMask(node, indices, axis, depth[0]);
  const OperandId values = node.Reshape(node.Input(2), {2});
  const OperandId hot = node.Slice(values, 0, 1, 1);
  return node.Select(is_hot, hot, node.Slice(values, 0, 0, 1));
}

constexpr OperatorRule kRules[] = {
    {"Constant", Constant, 0, 0,
     "value sparse_value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", ConstantOfShape, 1, 0, "value"},
    {"EyeLike", EyeLike, 1, 0, "dtype k"},
    {"Identity", Identity},
    {"OneHot", OneHot, 3, 0, "axis"},
    {"Range", Range, 3, 0, "stash_type"},
    {"Shape", ShapeOf, 1, 0, "end start"},
    {"Size", SizeOf},
    {"Trilu", Trilu, 1, 1, "upper"},
};

}  // namespace

std::span<const OperatorRule> GeneratingOperators() { return kRules; }

}  // namespace nnhal::onnx
