// The functions of one number.
#include <numbers>

#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// From here on, x^2 + 1 is x^2 even in float64.
constexpr double kLarge = 0x1p28;

Real Reciprocal(Real x) { return 1 / x; }

Real Tan(Real x) { return x.Apply(kSin) / x.Apply(built_in::kCos); }

// The other leg of a right triangle whose hypotenuse is 1. Unlike 1 - x^2, this does not cancel.
Real OtherLeg(Real x) { return Sqrt((1 - x) * (1 + x)); }

Real Asin(Real x) { return Binary(built_in::kAtan2, x, OtherLeg(x)); }
Real Acos(Real x) { return Binary(built_in::kAtan2, OtherLeg(x), x); }
Real Atan(Real x) { return Binary(built_in::kAtan2, x, 1); }

// exp(x) itself would overflow before the result does.
Real Cosh(Real x) {
  const Real root = Exp(Abs(x) * 0.5);
  return root * 0.5 * root + 0.5 / root / root;
}

Real Sinh(Real x) { return Tanh(x) * Cosh(x); }

Real Asinh(Real x) {
  const Real size = Abs(x);
  const Real square = x * x;
  const Real small = Log1p(size + square / (1 + Sqrt(1 + square)));
  return Sign(x) * Where(size > kLarge, Log(size) + std::numbers::ln2, small);
}

Real Acosh(Real x) {
  const Real excess = x - 1;
  return Where(x > kLarge, Log(x) + std::numbers::ln2, Log1p(excess + Sqrt(excess) * Sqrt(x + 1)));
}

Real Atanh(Real x) {
  const Real size = Abs(x);
  return Sign(x) * 0.5 * Log1p(2 * size / (1 - size));
}

// Before opset 13 it also takes integers.
Result Erf(NodeLowering& node) {
  const Real x = RealInput(node, 0);
  return (x.is_float() ? x : x.AsFloats()).Apply(built_in::kErf).As(x.type()).id();
}

// A difference keeps what is known of a list of sizes.
Result Neg(NodeLowering& node) {
  const Real x = RealInput(node, 0);
  return (x.is_float() ? -x : 0 - x).id();
}

constexpr OperatorRule kRules[] = {
    {"Abs", UnaryRule<kAbs>},
    {"Acos", FormulaRule<Acos>},
    {"Acosh", FormulaRule<Acosh>},
    {"Asin", FormulaRule<Asin>},
    {"Asinh", FormulaRule<Asinh>},
    {"Atan", FormulaRule<Atan>},
    {"Atanh", FormulaRule<Atanh>},
    {"Ceil", UnaryRule<built_in::kCeil>},
    {"Cos", UnaryRule<built_in::kCos>},
    {"Cosh", FormulaRule<Cosh>},
    {"Erf", Erf},
    {"Exp", UnaryRule<kExp>},
    {"Expm1", FormulaRule<Expm1>},
    {"Floor", UnaryRule<kFloor>},
    {"Log", UnaryRule<kLog>},
    {"Log1p", FormulaRule<Log1p>},
    {"Neg", Neg},
    {"Reciprocal", FormulaRule<Reciprocal>},
    {"Round", UnaryRule<built_in::kRound>},
    {"Sign", UnaryRule<built_in::kSign>},
    {"Sin", UnaryRule<kSin>},
    {"Sinh", FormulaRule<Sinh>},
    {"Sqrt", UnaryRule<kSqrt>},
    {"Tan", FormulaRule<Tan>},
};

}  // namespace

std::span<const OperatorRule> FunctionRules() { return kRules; }

}  // namespace nnhal::onnx
