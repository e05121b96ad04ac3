// The functions of two or more numbers, which broadcast.
#include "client/import/common/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

Result Div(NodeLowering& node) {
  const Real a = RealInput(node, 0);
  return Binary(a.is_float() ? kDiv : built_in::kTruncateDiv, a, RealInput(node, 1)).id();
}

// The result has the sign of `b`, or with `fmod` that of `a`. FLOOR_MOD is exact.
Result Mod(NodeLowering& node) {
  const Real a = RealInput(node, 0);
  const Real b = RealInput(node, 1);
  if (node.Flag("fmod")) {
    if (a.is_float()) return (Binary(built_in::kFloorMod, Abs(a), Abs(b)) * Sign(a)).id();
    return (a - Binary(built_in::kTruncateDiv, a, b) * b).id();
  }
  const Real rest = Binary(built_in::kFloorMod, a, b);
  return (a.is_float() ? Abs(rest) * Sign(b) : rest).id();  // Even a zero has that sign.
}

// The type in which to compute a power, without narrowing either side.
OperandType PowerType(Real base, Real exponent) {
  const auto fits_any_type = [](double x) { return x >= 0 && x <= INT8_MAX && x == std::floor(x); };
  const std::optional<std::vector<double>> values = base.to().Values(exponent.id());
  if (base.type() == exponent.type() || (values && std::ranges::all_of(*values, fits_any_type))) {
    return base.type();
  }
  if (!base.is_float() && !exponent.is_float()) return spec::kI64;
  const auto fits_float32 = [](Real x) {
    return x.type() == spec::kF32 || x.to().Info(x.id()).element_size() <= 2;
  };
  return fits_float32(base) && fits_float32(exponent) ? spec::kF32 : spec::kTensorFloat64;
}

Result Pow(NodeLowering& node) {
  const Real base = RealInput(node, 0);
  const Real exponent = RealInput(node, 1);
  const OperandType type = PowerType(base, exponent);
  const OperandId power = importer::Power(node, base.As(type).id(), exponent.As(type).id());
  return node.Convert(power, {base.type()});
}

template <OperationType kType>
Result Fold(NodeLowering& node) {
  OperandId result = node.Input(0);
  for (size_t i = 1; i < node.input_count(); ++i)
    result = node.Binary(kType, result, node.Input(i));
  return result;
}

Result Mean(NodeLowering& node) {
  return MapInput(node, [&](Real sum) {
    for (size_t i = 1; i < node.input_count(); ++i) sum = sum + RealInput(node, i).AsFloats();
    return sum / static_cast<double>(node.input_count());
  });
}

constexpr OperatorRule kRules[] = {
    {"Add", BinaryRule<kAdd>, 2},           {"Div", Div, 2},
    {"Max", Fold<kMaximum>, 1, kAnyNumber}, {"Mean", Mean, 1, kAnyNumber},
    {"Min", Fold<kMinimum>, 1, kAnyNumber}, {"Mod", Mod, 2, 0, "fmod"},
    {"Mul", BinaryRule<kMul>, 2},           {"Pow", Pow, 2},
    {"Sub", BinaryRule<kSub>, 2},           {"Sum", Fold<kAdd>, 1, kAnyNumber},
};

}  // namespace

std::span<const OperatorRule> ArithmeticRules() { return kRules; }

}  // namespace nnhal::onnx
