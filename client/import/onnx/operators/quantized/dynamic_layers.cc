// The layers whose results are not quantized, as dynamic quantization has them. Devices multiply
// floats by weights that stay 8 bits, so the activations are floats that hold whole steps.
#include "client/import/common/weights.h"
#include "client/import/onnx/operators/attention/cores.h"
#include "client/import/onnx/operators/control/recurrent.h"
#include "client/import/onnx/operators/images/layers.h"
#include "client/import/onnx/operators/math/products.h"
#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/quantized/family.h"
#include "client/import/onnx/operators/quantized/quantizers.h"

namespace nnhal::onnx {
namespace {

constexpr int64_t kRows = -2;
constexpr int64_t kColumns = -1;

// `layer` of inputs 0 and 1 less their zero points, in int32. Where a Cast to float32 follows, as
// it does in every real model, the same layer on floats takes its place.
template <typename Function>
Result InIntegers(NodeLowering& node, int64_t data_axis, int64_t weight_axis, Function layer) {
  for (const size_t i : {0, 1}) {
    NNHAL_RETURN_IF_ERROR(ExpectIntegers(node, node.Input(i), 8, Text("input ", i)));
  }
  const Scaling data = {.zero_point = OptionalInput(node, 2), .axis = data_axis};
  const Scaling weights = {.zero_point = OptionalInput(node, 3), .axis = weight_axis};
  OperandId x = Centered(node, node.Input(0), data, spec::kI32);
  NNHAL_ASSIGN_OR_RETURN(const OperandId sums,
                         layer(x, Centered(node, node.Input(1), weights, spec::kI32)));
  x = Dequantize(node, node.Input(0), data);
  NNHAL_ASSIGN_OR_RETURN(const OperandId floats,
                         layer(x, Dequantize(node, node.Input(1), weights)));
  if (node.status().ok()) node.EditNote(sums).as_floats = floats;
  return sums;
}

Result MatMulInteger(NodeLowering& node) {
  return InIntegers(node, kRows, kColumns,
                    [&](OperandId a, OperandId b) -> Result { return MatMul(node, a, b); });
}

Result ConvInteger(NodeLowering& node) {
  return InIntegers(node, /*data_axis=*/1, /*weight_axis=*/0,
                    [&](OperandId x, OperandId weights) { return Convolve(node, {x, weights}); });
}

Result MatMulInteger16(NodeLowering& node) {
  bool is_unsigned = true;
  for (const size_t i : {0, 1}) {
    NNHAL_RETURN_IF_ERROR(ExpectIntegers(node, node.Input(i), 16, Text("input ", i)));
    is_unsigned &= RealInput(node, i).type() == spec::kTensorUint16;
  }
  const OperandType type = is_unsigned ? spec::kTensorUint32 : spec::kI32;
  const OperandId a = RealInput(node, 0).As(type).id();
  return MatMul(node, a, RealInput(node, 1).As(type).id());
}

// Where a product's other operands are among its inputs. The weights are input 1.
struct ProductInputs {
  size_t scale;
  size_t zero_point;
  size_t bias;
};

OperandId Project(NodeLowering& node, const Quantized& x, const ProductInputs& at) {
  const OperandId a = Dequantize(node, x.values, x.scaling);
  const OperandId b = Dequantize(
      node, node.Input(1), {node.Input(at.scale), OptionalInput(node, at.zero_point), kColumns});
  ProductOptions options;
  if (node.HasInput(at.bias)) options.bias = RealInput(node, at.bias).As(spec::kF32).id();
  return node.Convert(MatMul(node, a, b, options), node.Encoding(node.Input(at.scale)));
}

Result DynamicQuantizeMatMul(NodeLowering& node) {
  return Project(node, QuantizeByRange(node, node.Input(0)), {2, 3, 4});
}

Result MatMulIntegerToFloat(NodeLowering& node) {
  return Project(node, {node.Input(0), {node.Input(2), OptionalInput(node, 4), kRows}}, {3, 5, 6});
}

Result QAttention(NodeLowering& node) {
  const Quantized x = {node.Input(0), {node.Input(3), OptionalInput(node, 6)}};
  return AttendToProjection(node, Project(node, x, {4, 7, 2}), {.mask = 5, .past = 8});
}

// Five tables and vectors from input 2 on, then the mask, their scales, and their zero points.
Result QEmbedLayerNormalization(NodeLowering& node) {
  const auto real = [&](size_t i) {
    return Dequantize(node, node.Input(i), {node.Input(i + 6), node.Input(i + 11)});
  };
  return EmbedAndNormalize(
      node, {real(2), real(3), node.HasInput(4) ? real(4) : OperandId(), real(5), real(6)});
}

// Its weights are those of LSTM transposed. They have a scale for each direction, or also for each
// column. The inputs and the state stay floats.
Result DynamicQuantizeLstm(NodeLowering& node) {
  const auto weights = [&](size_t i, size_t scale) -> Result {
    NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(i, 3, 3));
    const auto of_columns = [&](size_t input) {
      return node.Reshape(node.Input(input), {shape[0], 1, -1});
    };
    const Scaling scaling = {of_columns(scale), of_columns(scale + 1)};
    return importer::TransposeWeights(node, Dequantize(node, node.Input(i), scaling), {0, 2, 1});
  };
  NNHAL_ASSIGN_OR_RETURN(const OperandId w, weights(1, 8));
  NNHAL_ASSIGN_OR_RETURN(const OperandId r, weights(2, 10));
  return LowerLstm(node, w, r);
}

constexpr OperatorRule kRules[] = {
    {"ConvInteger", ConvInteger, 2, 2, "auto_pad dilations group kernel_shape pads strides"},
    {"MatMulInteger", MatMulInteger, 2, 2},
    {"com.microsoft.DynamicQuantizeLSTM", DynamicQuantizeLstm, 3, 9, kLstmAttributes},
    {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul, 3, 2},
    {"com.microsoft.MatMulInteger16", MatMulInteger16, 2},
    {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat, 4, 3},
    {"com.microsoft.QAttention", QAttention, 5, 4,
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"},
    {"com.microsoft.QEmbedLayerNormalization", QEmbedLayerNormalization, 1, 17, "epsilon"},
};

}  // namespace

std::span<const OperatorRule> DynamicLayerRules() { return kRules; }

}  // namespace nnhal::onnx
