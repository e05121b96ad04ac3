// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include "client/import/onnx/operators/quantized/quantizers.h"

#include <utility>

#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/math/reductions.h"
#include "client/import/onnx/operators/quantized/family.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// A type in an attribute whose default is 0.
OperandType TypeOr(NodeLowering& node, std::string_view name, OperandType otherwise) {
  return node.Int(name, 0) != 0 ? node.Type(name).type : otherwise;
}

absl::StatusOr<Scaling> ReadScaling(NodeLowering& node) {
  Scaling scaling = ScalingAt(node, 1, node.Int("axis", 1));
  scaling.block_size = node.Int("block_size", 0);
  for (const size_t i : {1, 2}) {
    if (scaling.block_size == 0 && node.HasInput(i) &&
        node.Info(node.Input(i)).element_count() != 1)
      NNHAL_RETURN_IF_ERROR(node.InputRank(i, 0, 1).status(), "without a block_size");
  }
  return scaling;
}

// `saturate` concerns only floats of 8 bits.
Result QuantizeLinear(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Scaling scaling, ReadScaling(node));
  const OperandType type =
      TypeOr(node, "output_dtype",
             scaling.zero_point ? node.Info(*scaling.zero_point).type : spec::kTensorUint8);
  const OperandType scale = node.Info(node.Input(1)).type;
  const OperandType precision =
      TypeOr(node, "precision", scale == spec::kI32 ? spec::kTensorFloat64 : scale);
  return Quantize(node, node.Input(0), scaling, type, precision);
}

Result DequantizeLinear(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Scaling scaling, ReadScaling(node));
  const OperandType type = TypeOr(node, "output_dtype", node.Info(node.Input(1)).type);
  return Dequantize(node, node.Input(0), scaling, type);
}

Result DynamicQuantizeLinear(NodeLowering& node) {
  const auto [values, scaling] = QuantizeByRange(node, node.Input(0));
  node.Yield(1, *scaling.scale);
  node.Yield(2, *scaling.zero_point);
  return values;
}

constexpr OperatorRule kRules[] = {
    {"DequantizeLinear", DequantizeLinear, 2, 1, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", DynamicQuantizeLinear},
    {"QuantizeLinear", QuantizeLinear, 2, 1, "axis block_size output_dtype precision saturate"},
    {"com.microsoft.DequantizeLinear", DequantizeLinear, 2, 1, "axis"},
    {"com.microsoft.QuantizeLinear", QuantizeLinear, 2, 1, "axis"},
};

}  // namespace

// A product reads the steps as floats, and the integers are then never computed.
Quantized QuantizeByRange(Emitter& to, OperandId x) {
  if (const OperandType type = to.Info(x).type; type != spec::kF32) {
    to.Fail(InvalidArgument("it quantizes only float32, got ", ElementTypeOf(type)));
  }
  constexpr double kSteps = 255;
  Sizes axes;
  for (int axis = to.Rank(x); axis-- > 0;) axes.emplace(axes.begin(), axis);
  const auto extreme = [&](OperationType type) {
    return Real(to, Reduce(to, type, x, axes, /*keep_dims=*/false));
  };
  const Real least = Min(extreme(kReduceMin), 0);
  const Real step = (Max(extreme(kReduceMax), 0) - least) / kSteps;
  const Real scale = Where(step == 0, 1, step);
  const Real lowest = (least / scale).Apply(built_in::kRound);
  const Real steps = Min((Real(to, x) / scale).Apply(built_in::kRound), lowest + kSteps);
  const OperandId values = (steps - lowest).As(spec::kTensorUint8).id();
  const OperandId zero_point = (-lowest).As(spec::kTensorUint8).id();
  if (to.status().ok()) to.EditNote(values).centered = {zero_point, steps.id()};
  return {values, {scale.id(), zero_point}};
}

std::span<const OperatorRule> QuantizerRules() { return kRules; }

}  // namespace nnhal::onnx
