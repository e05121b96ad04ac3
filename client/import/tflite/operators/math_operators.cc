#include <algorithm>
#include <cmath>

#include "client/import/tflite/operators/operators.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

bool IsInt32(const Emitter& to, OperandId x) { return to.Info(x).type == spec::kI32; }

OperandId WithScalar(Emitter& to, OperationType type, OperandId x, double value) {
  return to.Binary(type, x, to.Scalar(x, value));
}

OperandId Clamp(Emitter& to, OperandId x, double lowest, double highest) {
  if (std::isfinite(lowest)) x = WithScalar(to, kMaximum, x, lowest);
  return std::isfinite(highest) ? WithScalar(to, kMinimum, x, highest) : x;
}

// NNAPI's int32 DIV rounds down.
OperandId FloorMod(Emitter& to, OperandId a, OperandId b) {
  if (!IsInt32(to, a)) return to.Binary(built_in::kFloorMod, a, b);
  return to.Binary(kSub, a, to.Binary(kMul, to.Binary(kDiv, a, b), b));
}

OperandId DivideTowardZero(Emitter& to, OperandId a, OperandId b) {
  const OperandId down = to.Binary(kDiv, a, b);
  const OperandId went_too_far = to.Binary(kLogicalAnd, WithScalar(to, kLess, down, 0),
                                           to.Binary(kNotEqual, to.Binary(kMul, down, b), a));
  return to.Apply(kSelect, {went_too_far, WithScalar(to, kAdd, down, 1), down}, Int32Tensor({}));
}

// An integer without a scale wraps, where a quantized value saturates.
absl::Status YieldWrapped(NodeLowering& node, OperandId x) {
  const OperandInfo output = node.OutputInfo();
  if (!IsQuantized(output.type) || !IsInt32(node, x)) return node.YieldNumber(x);
  const auto [lowest, highest] = RangeOf(StorageOf(output.type));
  x = FloorMod(node, WithScalar(node, kSub, x, lowest), node.Scalar(x, highest - lowest + 1));
  x = node.Convert(WithScalar(node, kAdd, x, lowest), {.type = output.type, .scale = 1});
  return node.Yield(node.Reinterpret(x, output));
}

absl::Status Arithmetic(NodeLowering& node) {
  const Activation activation = node.FusedActivation();
  const OperandId a = node.NumberInput(0);  // Dropped again if it is not used.
  if (!IsInt32(node, a)) return node.Emit({node.Input(0), node.Input(1), activation});
  const OperandId b = node.NumberInput(1);
  const OperandId result = node.counterpart() == kDiv ? DivideTowardZero(node, a, b)
                                                      : node.Binary(node.counterpart(), a, b);
  NNHAL_RETURN_IF_ERROR(node.status());
  if (node.counterpart() == kAdd && node.Values(b) == std::vector<double>{1}) {
    node.EditNote(result).successor_of = a;
  }
  return YieldWrapped(
      node, Clamp(node, result, RealRange(activation).lowest, RealRange(activation).highest));
}

absl::Status AddAll(NodeLowering& node) {
  OperandId sum = node.NumberInput(0);
  for (size_t i = 1; i < node.input_count(); ++i) sum = node.Binary(kAdd, sum, node.NumberInput(i));
  return node.YieldNumber(sum);
}

absl::Status FloorDivide(NodeLowering& node) {
  const OperandId a = node.NumberInput(0);
  const OperandId quotient = node.Binary(kDiv, a, node.NumberInput(1));
  return YieldWrapped(node, IsInt32(node, a) ? quotient : node.Apply(kFloor, {quotient}));
}

absl::Status Modulo(NodeLowering& node) {
  const OperandId a = node.NumberInput(0);
  return node.YieldNumber(FloorMod(node, a, node.NumberInput(1)));
}

absl::Status Square(NodeLowering& node) {
  const OperandId x = node.NumberInput(0);
  return node.YieldNumber(node.Binary(kMul, x, x));
}

absl::Status SquaredDifference(NodeLowering& node) {
  const OperandId a = node.NumberInput(0);
  const OperandId difference = node.Binary(kSub, a, node.NumberInput(1));
  return node.YieldNumber(node.Binary(kMul, difference, difference));
}

// Squares and cubes are common, and MUL is much the faster. For int32 there is no other way.
absl::Status Power(NodeLowering& node) {
  const OperandId x = node.NumberInput(0);
  const OperandId exponent = node.NumberInput(1);
  const std::vector<double> values = node.Values(exponent).value_or(std::vector<double>());
  const double power = values.size() == 1 && node.InputRank(1) <= 1 ? values[0] : -1;
  if (IsInt32(node, x) ? power < 0 : power != 2 && power != 3) {
    if (IsInt32(node, x)) return Unsupported("an integer needs one constant exponent of 0 or more");
    return node.YieldNumber(node.Binary(kPow, x, exponent));
  }
  std::optional<OperandId> product;
  OperandId factor = x;
  for (auto bits = static_cast<int32_t>(power); bits > 0; bits /= 2) {
    if (bits % 2 == 1) product = product ? node.Binary(kMul, *product, factor) : factor;
    factor = node.Binary(kMul, factor, factor);
  }
  return node.YieldNumber(product ? *product : node.BroadcastTo(node.Scalar(x, 1), node.Shape(x)));
}

absl::Status Ceiling(NodeLowering& node) {
  return node.Emit(kNeg, {node.Apply(kFloor, {node.Apply(kNeg, {node.NumberInput(0)})})});
}

absl::Status ReluToOne(NodeLowering& node) {
  return node.Emit({node.Apply(kRelu, {node.Input(0)})});
}

absl::Status LeakyRelu(NodeLowering& node) {
  const float alpha = node.options().alpha;
  const OperandInfo info = node.Info(node.Input(0));
  if (!IsQuantized(info.type) || info.element_size() > 1) {
    const OperandId x = node.NumberInput(0);
    return node.YieldNumber(WithScalar(node, kPrelu, x, alpha));
  }
  // One step from the zero point, at the scale |alpha|, is alpha exactly.
  constexpr int32_t kZeroPoint = 1;
  const OperandInfo slope = {info.type, {1}, alpha == 0 ? 1 : std::abs(alpha), kZeroPoint};
  return node.Emit({node.Input(0), node.Constant(slope, {kZeroPoint + alpha / slope.scale})});
}

absl::Status Elu(NodeLowering& node) { return node.Emit({node.Input(0), /*alpha=*/1.0}); }

absl::Status Gelu(NodeLowering& node) {
  return node.Emit({node.Input(0), node.options().approximate});
}

absl::Status Softmax(NodeLowering& node) { return node.Emit({node.Input(0), node.options().beta}); }

absl::Status LogSoftmax(NodeLowering& node) {
  return node.Emit({node.Input(0), /*beta=*/1.0, /*axis=*/-1});
}

absl::Status ResponseNormalization(NodeLowering& node) {
  const Options& options = node.options();
  return node.Emit({node.Input(0), options.radius, options.bias, options.alpha, options.beta});
}

// The axes of a reduction, as a vector. Nothing if no axis is reduced.
std::optional<OperandId> ReducedAxes(NodeLowering& node) {
  const OperandId axes = node.Input(1);
  if (node.IsEmpty(axes) || node.InputBinding(0).is_scalar) return std::nullopt;
  return node.Reshape(axes, {-1});
}

absl::Status Reduce(NodeLowering& node) {
  const std::optional<OperandId> axes = ReducedAxes(node);
  if (!axes) return node.Yield(node.Input(0));
  return node.Emit({node.Input(0), *axes, node.options().keep_dimensions});
}

bool AreImageAxes(std::vector<double> axes) {
  for (double& axis : axes) axis += axis < 0 ? 4 : 0;
  std::ranges::sort(axes);
  return axes == std::vector<double>{1, 2};
}

// NNAPI's MEAN cannot change the quantization, but a classifier's global average nearly always
// does. A depthwise filter of ones at the scale 1 / pixels does both in one step, on integers.
absl::Status AverageImage(NodeLowering& node, const OperandInfo& image) {
  const Dimensions& shape = image.dimensions;
  const float scale = 1 / static_cast<float>(shape[1] * shape[2]);
  const OperandId means = node.Apply(
      kDepthwiseConv2d,
      {node.Input(0), node.Constant({image.type, {1, shape[1], shape[2], shape[3]}, scale}, {1}),
       node.Constant(Int32Tensor({shape[3]}, image.scale * scale), {0}), PaddingScheme::kValid,
       /*stride_width=*/1,
       /*stride_height=*/1,
       /*depth_multiplier=*/1, Activation::kNone},
      node.OutputInfo());
  return node.Yield(node.options().keep_dimensions ? means : node.Reshape(means, {-1, shape[3]}));
}

absl::Status Mean(NodeLowering& node) {
  constexpr int64_t kLargestFilter = 1 << 20;
  const bool keep_dimensions = node.options().keep_dimensions;
  const std::optional<OperandId> axes = ReducedAxes(node);
  const OperandId x = node.Input(0);
  if (!axes) return node.Yield(x);
  if (IsInt32(node, x)) {
    const OperandId ones = node.BroadcastTo(node.Scalar(x, 1), node.Shape(x));
    const OperandId sum = node.Apply(kReduceSum, {x, *axes, keep_dimensions});
    return node.Yield(
        DivideTowardZero(node, sum, node.Apply(kReduceSum, {ones, *axes, keep_dimensions})));
  }
  const OperandInfo image = node.Info(x);
  if (IsQuantized(image.type) && image.element_size() == 1 && image.rank() == 4 &&
      !SameEncoding(image, node.OutputInfo()) &&
      AreImageAxes(node.Values(*axes).value_or(std::vector<double>()))) {
    const int64_t size = ElementCount(std::span(image.dimensions).subspan(1));
    if (size > 0 && size <= kLargestFilter) return AverageImage(node, image);
  }
  return node.Emit({x, *axes, keep_dimensions ? 1 : 0});
}

absl::Status FindIndex(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int32_t axis, node.Int(1));
  return node.Emit({node.Input(0), axis});
}

absl::Status Cumsum(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int32_t axis, node.Int(1));
  return node.Emit({node.Input(0), axis, node.options().exclusive, node.options().reverse});
}

absl::Status Draw(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int32_t samples, node.Int(1));
  const auto folded = [](int64_t seed) { return static_cast<int32_t>(seed ^ (seed >> 32)); };
  return node.Emit(
      {node.Input(0), samples,
       node.Vector({folded(node.options().seed), folded(node.options().second_seed)})});
}

// The weights of a half-precision model are "dequantized" too, and the input of QUANTIZE may
// already be quantized, at another scale or in another type.
absl::Status Reencode(NodeLowering& node) { return node.YieldNumber(node.Input(0)); }

// The range is nudged so that zero is one of the levels.
absl::Status FakeQuantize(NodeLowering& node) {
  const Options& options = node.options();
  if (options.bits < 2 || options.bits > 16 || !std::isless(options.lowest, options.highest)) {
    return InvalidArgument("needs 2 to 16 bits, and a minimum below its maximum");
  }
  const auto steps = static_cast<float>((1 << options.bits) - (options.narrow_range ? 2 : 1));
  const float scale = (options.highest - options.lowest) / steps;
  const float zero = std::round(std::clamp(-options.lowest / scale, 0.0F, steps));
  OperandId x = Clamp(node, node.NumberInput(0), -zero * scale, (steps - zero) * scale);
  x = node.Apply(kFloor, {WithScalar(node, kAdd, WithScalar(node, kDiv, x, scale), 0.5)});
  return node.Yield(WithScalar(node, kMul, x, scale));
}

// It converts stored values, whatever the scales.
absl::Status Cast(NodeLowering& node) {
  OperandId x = node.Input(0);
  const OperandType from = node.Info(x).type;
  const OperandInfo output = node.OutputInfo();
  if (from == output.type) return node.Yield(node.Reinterpret(x, output));
  if (IsQuantized(from)) x = node.Reinterpret(x, {.type = from, .scale = 1});
  return YieldWrapped(node, IsQuantized(output.type) ? node.Convert(x, Int32Tensor({})) : x);
}

absl::Status SelectBroadcast(NodeLowering& node) {
  const OperandInfo output = node.OutputInfo();
  const OperandId condition = node.Input(0);
  const OperandId if_true = node.Convert(node.Input(1), output);
  return node.Yield(node.Select(condition, if_true, node.Convert(node.Input(2), output)));
}

// A vector of conditions chooses whole rows.
absl::Status SelectRows(NodeLowering& node) {
  if (node.InputRank(0) != 1 || node.InputRank(1) < 2) return SelectBroadcast(node);
  Sizes column(node.InputRank(1), 1);
  column[0] = -1;
  const OperandId condition = node.Reshape(node.Input(0), column);
  const OperandId if_true = node.Input(1);
  return node.Yield(node.Select(condition, if_true, node.Input(2)));
}

constexpr OperatorRule kRules[] = {
    {"ABS", kAbs, Direct},
    {"ADD", kAdd, Arithmetic, 2},
    {"ADD_N", kAdd, AddAll, 1, kAnyNumber},
    {"ARG_MAX", kArgmax, FindIndex, 2},
    {"ARG_MIN", kArgmin, FindIndex, 2},
    {"ATAN2", built_in::kAtan2, Direct, 2},
    {"CAST", kCast, Cast},
    {"CEIL", kFloor, Ceiling},
    {"COS", built_in::kCos, Direct},
    {"CUMSUM", built_in::kCumsum, Cumsum, 2},
    {"DEQUANTIZE", kDequantize, Reencode},
    {"DIV", kDiv, Arithmetic, 2},
    {"ELU", kElu, Elu},
    {"EQUAL", kEqual, Direct, 2},
    {"EXP", kExp, Direct},
    {"FAKE_QUANT", kFloor, FakeQuantize},
    {"FLOOR", kFloor, Direct},
    {"FLOOR_DIV", kDiv, FloorDivide, 2},
    {"FLOOR_MOD", built_in::kFloorMod, Modulo, 2},
    {"GELU", built_in::kGelu, Gelu},
    {"GREATER", kGreater, Direct, 2},
    {"GREATER_EQUAL", kGreaterEqual, Direct, 2},
    {"HARD_SWISH", kHardSwish, Direct},
    {"L2_NORMALIZATION", kL2Normalization, Direct},
    {"LEAKY_RELU", kPrelu, LeakyRelu},
    {"LESS", kLess, Direct, 2},
    {"LESS_EQUAL", kLessEqual, Direct, 2},
    {"LOCAL_RESPONSE_NORMALIZATION", kLocalResponseNormalization, ResponseNormalization},
    {"LOG", kLog, Direct},
    {"LOGICAL_AND", kLogicalAnd, Direct, 2},
    {"LOGICAL_NOT", kLogicalNot, Direct},
    {"LOGICAL_OR", kLogicalOr, Direct, 2},
    {"LOGISTIC", kLogistic, Direct},
    {"LOG_SOFTMAX", kLogSoftmax, LogSoftmax},
    {"MAXIMUM", kMaximum, Direct, 2},
    {"MEAN", kMean, Mean, 2},
    {"MINIMUM", kMinimum, Direct, 2},
    {"MUL", kMul, Arithmetic, 2},
    {"MULTINOMIAL", kRandomMultinomial, Draw, 2},
    {"NEG", kNeg, Direct},
    {"NOT_EQUAL", kNotEqual, Direct, 2},
    {"POW", kPow, Power, 2},
    {"PRELU", kPrelu, Direct, 2},
    {"QUANTIZE", kQuantize, Reencode},
    {"REDUCE_ALL", kReduceAll, Reduce, 2},
    {"REDUCE_ANY", kReduceAny, Reduce, 2},
    {"REDUCE_MAX", kReduceMax, Reduce, 2},
    {"REDUCE_MIN", kReduceMin, Reduce, 2},
    {"REDUCE_PROD", kReduceProd, Reduce, 2},
    {"RELU", kRelu, Direct},
    {"RELU6", kRelu6, Direct},
    {"RELU_0_TO_1", kRelu1, ReluToOne},
    {"RELU_N1_TO_1", kRelu1, Direct},
    {"ROUND", built_in::kRound, Direct},
    {"RSQRT", kRsqrt, Direct},
    {"SELECT", kSelect, SelectRows, 3},
    {"SELECT_V2", kSelect, SelectBroadcast, 3},
    {"SIGN", built_in::kSign, Direct},
    {"SIN", kSin, Direct},
    {"SOFTMAX", kSoftmax, Softmax},
    {"SQRT", kSqrt, Direct},
    {"SQUARE", kMul, Square},
    {"SQUARED_DIFFERENCE", kMul, SquaredDifference, 2},
    {"SUB", kSub, Arithmetic, 2},
    {"SUM", kReduceSum, Reduce, 2},
    {"TANH", kTanh, Direct},
};

}  // namespace

std::span<const OperatorRule> MathOperators() { return kRules; }

}  // namespace nnhal::tflite
