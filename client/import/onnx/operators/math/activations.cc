#include "client/import/onnx/operators/math/activations.h"

#include <cmath>
#include <limits>

#include "client/import/onnx/operators/math/family.h"

namespace nnhal::onnx {

using enum OperationType;

// A device can fuse the first three into the layer before.
Real Clip(Real x, double lowest, double highest) {
  if (lowest == 0 && highest == 6) return x.Apply(kRelu6);
  if (lowest == -1 && highest == 1) return x.Apply(kRelu1);
  if (lowest != -kInfinity) x = lowest == 0 ? x.Apply(kRelu) : Max(x, lowest);
  return highest == kInfinity ? x : Min(x, highest);
}

// NNAPI's would give 0 below 0 for a negative alpha.
Real Elu(Real x, double alpha) {
  if (alpha >= 0) return {x.to(), x.to().Apply(kElu, {x.id(), alpha})};
  return Where(x < 0, Expm1(x) * alpha, x);
}

Real HardSigmoid(Real x, double alpha, double beta) { return Clip(x * alpha + beta, 0, 1); }
Real LeakyRelu(Real x, double alpha) { return Binary(kPrelu, x, alpha); }
Real Softsign(Real x) { return x / (1 + Abs(x)); }
Real ThresholdedRelu(Real x, double alpha) { return Where(x > alpha, x, 0); }

namespace {

Real Gelu(NodeLowering& node, Real x) {
  const bool is_approximate = node.Choice("approximate", {"none", "tanh"}) == "tanh";
  return {node, node.Apply(built_in::kGelu, {x.id(), is_approximate})};
}

Real Swish(NodeLowering& node, Real x) {
  const float alpha = node.Float("alpha", 1);
  if (alpha == 1) return x.Apply(built_in::kSilu);
  const Real wide = x.Widened();
  return (wide * Logistic(wide * alpha)).As(x.type());
}

// tanh(log(1 + e)) is a quotient of two polynomials in e. From 20 on it is 1, even in float64.
Real Mish(Real x) {
  const Real power = Exp(Min(x, 20));
  const Real numerator = power * (power + 2);
  return x * (numerator / (numerator + 2));
}

template <Real (*kActivation)(NodeLowering&, Real)>
Result Activate(NodeLowering& node) {
  return kActivation(node, RealInput(node, 0)).id();
}

template <Real (*kActivation)(NodeLowering&, Real)>
Result Gate(NodeLowering& node) {
  const OperandInfo gates = node.Info(node.Input(0));
  const OperandInfo values = node.Info(node.Input(1));
  if (gates.type != values.type || !MergeShapes(gates.shape(), values.shape())) {
    return InvalidArgument("both inputs need the same type and shape, got ", gates, " and ",
                           values);
  }
  return MapInput(node,
                  [&](Real x) { return kActivation(node, x) * RealInput(node, 1).Widened(); });
}

Result LowerElu(NodeLowering& node) { return Elu(RealInput(node, 0), node.Float("alpha", 1)).id(); }

Result LowerLeakyRelu(NodeLowering& node) {
  return LeakyRelu(RealInput(node, 0), node.Float("alpha", 0.01F)).id();
}

Result LowerHardSigmoid(NodeLowering& node) {
  return MapInput(node, [&](Real x) {
    return HardSigmoid(x, node.Float("alpha", 0.2F), node.Float("beta", 0.5F));
  });
}

Result LowerThresholdedRelu(NodeLowering& node) {
  return MapInput(node, [&](Real x) { return ThresholdedRelu(x, node.Float("alpha", 1)); });
}

Result Selu(NodeLowering& node) {
  return MapInput(node, [&](Real x) {
    return Elu(x, node.Float("alpha", 1.67326319F)) * node.Float("gamma", 1.05070102F);
  });
}

Result Celu(NodeLowering& node) {
  const float alpha = node.Float("alpha", 1);
  if (alpha == 1) return LowerElu(node);
  return MapInput(node, [&](Real x) { return Max(x, 0) + Min(Expm1(x / alpha) * alpha, 0); });
}

// Before opset 7 a list of slopes has one for each channel, and does not go with the last axis.
Result Prelu(NodeLowering& node) {
  const Real x = RealInput(node, 0);
  Real slope = RealInput(node, 1);
  if (node.opset() < 7 && node.Rank(slope.id()) == 1 && node.Rank(x.id()) > 2) {
    Sizes shape(node.Rank(x.id()) - 1, 1);
    shape[0] = -1;
    slope = {node, node.Reshape(slope.id(), shape)};
  }
  return (x.is_float() ? Binary(kPrelu, x, slope) : Where(x < 0, x * slope, x)).id();
}

Result Shrink(NodeLowering& node) {
  const Real input = RealInput(node, 0);
  const Real real = input.AsFloats();
  const double limit = node.Float("lambd", 0.5F);
  const double bias = node.Float("bias", 0);
  // Integers move by a whole bias in their own type, since float64 does not hold them all.
  const bool stays_whole = !input.is_float() && bias == std::trunc(bias) && std::abs(bias) < 0x1p63;
  const Real x = stays_whole ? input : real;
  const Real shift(node, stays_whole
                             ? node.IntegerConstant({x.type()}, {static_cast<int64_t>(bias)})
                             : node.Scalar(x.id(), bias));
  return Where(real < -limit, x + shift, Where(real > limit, x - shift, 0)).As(input.type()).id();
}

// Infinity for an integer, which needs no limit.
double GreatestFinite(OperandType type) {
  if (type == spec::kF16) return 0x1.ffcp15;
  if (type == spec::kTensorBfloat16) return 0x1.fep127;
  if (type == spec::kF32) return std::numeric_limits<float>::max();
  return type == spec::kTensorFloat64 ? std::numeric_limits<double>::max() : kInfinity;
}

// The limits were attributes before opset 11. Even one that is left out clips an infinity.
Result LowerClip(NodeLowering& node) {
  Real x = RealInput(node, 0);
  const auto known_limit = [&](std::string_view name, size_t i,
                               double none) -> std::optional<double> {
    if (!node.HasInput(i)) return node.Has(name) ? node.Float(name) : none;
    const std::optional<std::vector<double>> values = node.Values(node.Input(i));
    if (!x.is_float() || !values || values->size() != 1) return std::nullopt;
    return values->front();
  };
  const std::optional<double> lowest = known_limit("min", 1, -GreatestFinite(x.type()));
  const std::optional<double> highest = known_limit("max", 2, GreatestFinite(x.type()));
  const auto limit = [&](size_t i) { return Real(node, node.Reshape(node.Input(i), {})); };
  if (!lowest) x = Max(x, limit(1));
  x = Clip(x, lowest.value_or(-kInfinity), highest.value_or(kInfinity));
  return (highest ? x : Min(x, limit(2))).id();
}

constexpr OperatorRule kRules[] = {
    {"Celu", Celu, 1, 0, "alpha"},
    {"Clip", LowerClip, 1, 2, "max min"},
    {"Elu", LowerElu, 1, 0, "alpha"},
    {"GeGLU", Gate<Gelu>, 2, 0, "approximate"},
    {"Gelu", Activate<Gelu>, 1, 0, "approximate"},
    {"HardSigmoid", LowerHardSigmoid, 1, 0, "alpha beta"},
    {"HardSwish", UnaryRule<kHardSwish>},
    {"LeakyRelu", LowerLeakyRelu, 1, 0, "alpha"},
    {"Mish", FormulaRule<Mish>},
    {"PRelu", Prelu, 2},
    {"Relu", UnaryRule<kRelu>},
    {"Selu", Selu, 1, 0, "alpha gamma"},
    {"Shrink", Shrink, 1, 0, "bias lambd"},
    {"Sigmoid", UnaryRule<kLogistic>},
    {"Softplus", FormulaRule<Softplus>},
    {"Softsign", FormulaRule<Softsign>},
    {"SwiGLU", Gate<Swish>, 2, 0, "alpha"},
    {"Swish", Activate<Swish>, 1, 0, "alpha"},
    {"Tanh", UnaryRule<kTanh>},
    {"ThresholdedRelu", LowerThresholdedRelu, 1, 0, "alpha"},
};

}  // namespace

std::span<const OperatorRule> ActivationRules() { return kRules; }

}  // namespace nnhal::onnx
