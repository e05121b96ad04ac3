#include <algorithm>
#include <bit>
#include <cmath>

#include "client/import/common/arithmetic.h"
#include "client/import/tflite/operators/named_options.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/tensors.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

bool HoldsIntegers(const Emitter& to, OperandId x) { return IsPlainInteger(to.Info(x).type); }

// On integers, LiteRT's DIV rounds toward zero and NNAPI's down, and NNAPI has no activation.
absl::Status Arithmetic(NodeLowering& node) {
  const Activation activation = node.FusedActivation();
  const OperationType type = node.counterpart();
  const OperandId a = node.Input(0);
  const OperandId b = node.Input(1);
  if (!HoldsIntegers(node, a)) return node.Emit({a, b, activation});
  if (type == kDiv) {
    const auto [lowest, highest] = RealRange(activation);
    return node.Yield(Clamp(node, node.Binary(built_in::kTruncateDiv, a, b), lowest, highest));
  }
  if (activation != Activation::kNone)
    return node.Emit(built_in::General(type), {a, b, activation});
  const OperandId result = node.Binary(type, a, b);
  if (node.status().ok() && type == kAdd && node.Integers(b) == std::vector<int64_t>{1}) {
    node.EditNote(result).successor_of = a;
  }
  return node.Yield(result);
}

absl::Status AddAll(NodeLowering& node) {
  OperandId sum = node.NumberInput(0);
  for (size_t i = 1; i < node.input_count(); ++i) sum = node.Binary(kAdd, sum, node.NumberInput(i));
  return node.YieldNumber(sum);
}

absl::Status FloorDivide(NodeLowering& node) {
  const OperandId a = node.NumberInput(0);
  const OperandId quotient = node.Binary(kDiv, a, node.NumberInput(1));
  return node.YieldNumber(HoldsIntegers(node, a) ? quotient : node.Apply(kFloor, {quotient}));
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

absl::Status Power(NodeLowering& node) {
  const OperandId x = node.NumberInput(0);
  return node.YieldNumber(importer::Power(node, x, node.NumberInput(1)));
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
  const OperandInfo slope = {info.type, {}, alpha == 0 ? 1 : std::abs(alpha), kZeroPoint};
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

// LiteRT divides floats by a length of at least 1e-6, and NNAPI has no such floor.
absl::Status NormalizeLength(NodeLowering& node) {
  if (IsQuantized(node.Info(node.Input(0)).type)) return Direct(node);
  return node.Emit(built_in::General(kL2Normalization),
                   {node.Input(0), /*axis=*/-1, /*epsilon=*/1e-6});
}

// The weights of a half-precision model are "dequantized" too, and the input of QUANTIZE may
// already be quantized, at another scale or in another type.
absl::Status Reencode(NodeLowering& node) { return node.YieldNumber(node.Input(0)); }

// The quantization debugger's: how far a quantized tensor is from the floats that it stands for.
absl::Status Deviation(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const auto options, NamedOptions::Read(node.source().custom_options));
  constexpr double kLeastTolerance = 0.1;  // Below it, LiteRT checks nothing.
  if (options.Int(node, "log_if_failed", 0) != 0 &&
      options.Real(node, "tolerance", 0) >= kLeastTolerance) {
    return Unsupported("log_if_failed is not supported");
  }
  const OperandId x = node.Convert(node.Input(0), Float32Tensor({}));
  return node.Yield(node.Binary(kSub, x, node.Input(1)));
}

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

// It converts stored values, whatever the scales. Floats saturate, and integers wrap.
absl::Status Cast(NodeLowering& node) {
  const OperandId x = node.IntegerInput(0);
  const OperandInfo from = node.Info(x);
  if (HasScalesApart(node.OutputTensor())) {
    return Unsupported("its output cannot have a scale per channel, or 16 bits and a zero point");
  }
  const OperandInfo output = node.OutputInfo();
  if (from.type == output.type) return node.Yield(node.Reinterpret(x, output));
  // What is known of a list of sizes is not lost.
  if (const std::optional<Sizes> sizes = node.NoteOn(x).elements;
      sizes && IsIndex(output.type) &&
      (output.type == spec::kI64 || node.IndexType(*sizes) == spec::kI32)) {
    return node.Yield(node.Reshape(node.Vector(*sizes, output.type), node.Shape(x)));
  }
  if (output.type == spec::kB8 && !IsQuantized(from.type)) return node.YieldNumber(x);
  const bool may_wrap = IsInteger(ElementTypeOf(from.type)) && IsQuantized(output.type);
  return node.Emit(may_wrap ? built_in::General(kCast) : kCast, {x});
}

// A binary search counts the boundaries that are not above each element. The last one is repeated,
// so that every step has one to look at.
absl::Status Bucketize(NodeLowering& node) {
  const std::vector<float>& given = node.options().boundaries;
  if (!std::ranges::is_sorted(given)) return InvalidArgument("the boundaries must be in order");
  OperandId x = node.NumberInput(0);
  if (node.Info(x).type != spec::kTensorFloat64) x = node.Convert(x, Float32Tensor({}));
  std::vector<double> values(given.begin(), given.end());
  values.resize(std::bit_ceil(std::max<size_t>(given.size(), 1) + 1) - 1,
                given.empty() ? 0 : given.back());
  const OperandId boundaries = node.Constant(node.Info(x).WithShape({std::ssize(values)}), values);
  OperandId count = node.IntegerConstant(Int32Tensor({}), {0});
  for (int64_t step = (std::ssize(values) + 1) / 2; step > 0; step /= 2) {
    const OperandId place = WithScalar(node, kAdd, count, static_cast<double>(step - 1));
    const OperandId boundary = node.Apply(kGather, {boundaries, 0, place},
                                          node.Info(x).WithDeclaredShape(node.Info(place).shape()));
    const OperandId is_below = node.Binary(kLess, x, boundary);
    count = node.Select(is_below, count, WithScalar(node, kAdd, place, 1));
  }
  return node.YieldNumber(WithScalar(node, kMinimum, count, static_cast<double>(given.size())));
}

absl::Status SelectBroadcast(NodeLowering& node) {
  const OperandInfo output = node.OutputInfo();
  const OperandId condition = node.Input(0);
  const OperandId if_true = node.Convert(node.Input(1), output);
  const OperandId result = node.Select(condition, if_true, node.Convert(node.Input(2), output));
  // LiteRT leaves a single value the shape that the file gives it.
  const std::vector<int32_t>& stated = node.OutputTensor().shape;
  const bool is_single = IsFullyKnown(node.Info(result)) &&
                         node.Info(result).element_count() == 1 &&
                         std::ranges::count(stated, 1) == std::ssize(stated);
  return node.Yield(is_single ? node.Reshape(result, {stated.begin(), stated.end()}) : result);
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
    {"ATAN2", built_in::kAtan2, Direct, 2},
    {"BUCKETIZE", kGather, Bucketize},
    {"CAST", kCast, Cast},
    {"CEIL", built_in::kCeil, Direct},
    {"COS", built_in::kCos, Direct},
    {"DEQUANTIZE", kDequantize, Reencode},
    {"DIV", kDiv, Arithmetic, 2},
    {"ELU", kElu, Elu},
    {"EQUAL", kEqual, Direct, 2},
    {"EXP", kExp, Direct},
    {"FAKE_QUANT", kFloor, FakeQuantize},
    {"FLOOR", kFloor, Direct},
    {"FLOOR_DIV", kDiv, FloorDivide, 2},
    {"FLOOR_MOD", built_in::kFloorMod, Direct, 2},
    {"GELU", built_in::kGelu, Gelu},
    {"GREATER", kGreater, Direct, 2},
    {"GREATER_EQUAL", kGreaterEqual, Direct, 2},
    {"HARD_SWISH", kHardSwish, Direct},
    {"L2_NORMALIZATION", kL2Normalization, NormalizeLength},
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
    {"MINIMUM", kMinimum, Direct, 2},
    {"MUL", kMul, Arithmetic, 2},
    {"NEG", kNeg, Direct},
    {"NOT_EQUAL", kNotEqual, Direct, 2},
    {"NumericVerify", kSub, Deviation, 2},
    {"POW", kPow, Power, 2},
    {"PRELU", kPrelu, Direct, 2},
    {"QUANTIZE", kQuantize, Reencode},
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
    {"TANH", kTanh, Direct},
};

}  // namespace

std::span<const OperatorRule> MathOperators() { return kRules; }

}  // namespace nnhal::tflite
