#include <cmath>

#include "client/tflite/operators.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

absl::Status Arithmetic(NodeLowering& node) {
  return node.Emit({node.Input(0), node.Input(1), node.FusedActivation()});
}

absl::Status Divide(NodeLowering& node) {
  // LiteRT rounds the quotient toward zero, and NNAPI rounds it down.
  if (node.InputTensor(0).type != TensorType::kInt32) return Arithmetic(node);
  return Unsupported("int32 division is not supported");
}

absl::Status ReluToOne(NodeLowering& node) {
  return node.Emit({node.builder().Apply(kRelu, {node.Input(0)})});
}

absl::Status LeakyRelu(NodeLowering& node) {
  const float alpha = node.options().alpha;
  const OperandType type = node.InputInfo(0).type;
  if (!IsQuantized(type)) return node.Emit({node.Input(0), node.Filled({type, {1}}, alpha)});
  // One step from the zero point, at the scale |alpha|, is alpha exactly.
  constexpr int32_t kZeroPoint = 1;
  const OperandInfo slope = {type, {1}, alpha == 0 ? 1 : std::abs(alpha), kZeroPoint};
  return node.Emit({node.Input(0), node.Filled(slope, kZeroPoint + alpha / slope.scale)});
}

absl::Status Elu(NodeLowering& node) { return node.Emit({node.Input(0), /*alpha=*/1.0}); }

absl::Status Softmax(NodeLowering& node) { return node.Emit({node.Input(0), node.options().beta}); }

absl::Status LogSoftmax(NodeLowering& node) {
  return node.Emit({node.Input(0), /*beta=*/1.0, /*axis=*/-1});
}

absl::Status ResponseNormalization(NodeLowering& node) {
  const Options& options = node.options();
  return node.Emit({node.Input(0), options.radius, options.bias, options.alpha, options.beta});
}

absl::Status Reduce(NodeLowering& node) {
  return node.Emit({node.Input(0), node.Input(1), node.options().keep_dimensions});
}

absl::Status FindIndex(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int32_t axis, node.Int(1));
  return node.Emit({node.Input(0), axis});
}

// The weights of a half-precision model are "dequantized" too.
absl::Status Dequantize(NodeLowering& node) {
  const bool is_half = node.InputTensor(0).type == TensorType::kFloat16;
  return node.Emit(is_half ? kCast : kDequantize, {node.Input(0)});
}

// The input may already be quantized, at another scale or with another sign.
absl::Status Quantize(NodeLowering& node) {
  if (!IsQuantized(node.InputInfo(0).type)) return Direct(node);
  return node.Emit({node.builder().Apply(kDequantize, {node.Input(0)}, Float32Tensor({}))});
}

// To integers, LiteRT wraps where NNAPI saturates.
absl::Status Cast(NodeLowering& node) {
  const TensorType type = node.OutputTensor().type;
  if (type == TensorType::kFloat32 || type == TensorType::kInt32) return Direct(node);
  return Unsupported("casts to ", type, " are not supported");
}

constexpr OperatorRule kRules[] = {
    {"ABS", kAbs, Direct},
    {"ADD", kAdd, Arithmetic, 2},
    {"ARG_MAX", kArgmax, FindIndex, 2},
    {"ARG_MIN", kArgmin, FindIndex, 2},
    {"CAST", kCast, Cast},
    {"DEQUANTIZE", kDequantize, Dequantize},
    {"DIV", kDiv, Divide, 2},
    {"ELU", kElu, Elu},
    {"EXP", kExp, Direct},
    {"FLOOR", kFloor, Direct},
    {"HARD_SWISH", kHardSwish, Direct},
    {"L2_NORMALIZATION", kL2Normalization, Direct},
    {"LEAKY_RELU", kPrelu, LeakyRelu},
    {"LOCAL_RESPONSE_NORMALIZATION", kLocalResponseNormalization, ResponseNormalization},
    {"LOG", kLog, Direct},
    {"LOGISTIC", kLogistic, Direct},
    {"LOG_SOFTMAX", kLogSoftmax, LogSoftmax},
    {"MAXIMUM", kMaximum, Direct, 2},
    {"MINIMUM", kMinimum, Direct, 2},
    {"MUL", kMul, Arithmetic, 2},
    {"NEG", kNeg, Direct},
    {"POW", kPow, Direct, 2},
    {"PRELU", kPrelu, Direct, 2},
    {"QUANTIZE", kQuantize, Quantize},
    {"REDUCE_MAX", kReduceMax, Reduce, 2},
    {"REDUCE_MIN", kReduceMin, Reduce, 2},
    {"RELU", kRelu, Direct},
    {"RELU6", kRelu6, Direct},
    {"RELU_0_TO_1", kRelu1, ReluToOne},
    {"RELU_N1_TO_1", kRelu1, Direct},
    {"RSQRT", kRsqrt, Direct},
    {"SOFTMAX", kSoftmax, Softmax},
    {"SQRT", kSqrt, Direct},
    {"SUB", kSub, Arithmetic, 2},
    {"SUM", kReduceSum, Reduce, 2},
    {"TANH", kTanh, Direct},
};

}  // namespace

std::span<const OperatorRule> MathOperators() { return kRules; }

}  // namespace nnhal::tflite
