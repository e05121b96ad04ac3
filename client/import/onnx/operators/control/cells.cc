#include "client/import/onnx/operators/control/cells.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "client/import/onnx/operators/math/activations.h"
#include "client/import/onnx/operators/math/products.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

struct KnownFunction {
  GateFunction function;  // With the defaults of its parameters.
  int parameter_count = 0;
};

constexpr KnownFunction kFunctions[] = {
    {{"Affine", [](Real x, double a, double b) { return a * x + b; }, 1, 0}, 2},
    {{"Elu", [](Real x, double a, double) { return Elu(x, a); }, 1}, 1},
    {{"HardSigmoid", HardSigmoid, 0.2F, 0.5}, 2},
    {{"LeakyRelu", [](Real x, double a, double) { return LeakyRelu(x, a); }, 0.01F}, 1},
    {{"Relu", [](Real x, double, double) { return x.Apply(kRelu); }}},
    {{"ScaledTanh", [](Real x, double a, double b) { return a * Tanh(b * x); }, 1, 1}, 2},
    {{"Sigmoid", [](Real x, double, double) { return Logistic(x); }}},
    {{"Softplus", [](Real x, double, double) { return Softplus(x); }}},
    {{"Softsign", [](Real x, double, double) { return Softsign(x); }}},
    {{"Tanh", [](Real x, double, double) { return Tanh(x); }}},
    {{"ThresholdedRelu", [](Real x, double a, double) { return ThresholdedRelu(x, a); }, 1}, 1},
};

Real Activate(const Cell& cell, size_t function, Real x) {
  return cell.functions[function](Clip(x, -cell.clip, cell.clip));
}

// The part of `x` along `axis` that belongs to `count` gates from `first` on.
Real Gates(const Cell& cell, Real x, int axis, int first, int count = 1) {
  Emitter& to = x.to();
  return {to, to.Slice(x.id(), axis, to.Combine(kMul, cell.units, first),
                       to.Combine(kMul, cell.units, count))};
}

Real Product(Real state, OperandId weights, std::optional<OperandId> bias = std::nullopt) {
  return {state.to(), MatMul(state.to(), state.id(), weights, {.transpose_b = true, .bias = bias})};
}

}  // namespace

// Each function takes the next of the alphas and of the betas, if it has such a parameter.
absl::StatusOr<std::vector<GateFunction>> ReadGateFunctions(NodeLowering& node,
                                                            std::vector<std::string> defaults) {
  const size_t count = defaults.size();
  std::vector<std::string> names = node.Strings("activations");
  if (names.empty()) names = std::move(defaults);
  if (count == 1 && names.size() == 2) names.pop_back();  // RNN's schema has two by default.
  if (names.size() != count) {
    return InvalidArgument("it needs ", Counted(count, "activation"), ", got ", names.size());
  }
  const std::vector<float> alphas = node.Floats("activation_alpha");
  const std::vector<float> betas = node.Floats("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<GateFunction> functions;
  for (const std::string& name : names) {
    const auto* known = std::ranges::find_if(kFunctions, [&](const KnownFunction& row) {
      return absl::EqualsIgnoreCase(name, std::string(row.function.name));
    });
    if (known == std::end(kFunctions)) return InvalidArgument("no activation is ", Quoted(name));
    GateFunction& function = functions.emplace_back(known->function);
    if (known->parameter_count > 0 && alpha != alphas.end()) function.alpha = *alpha++;
    if (known->parameter_count > 1 && beta != betas.end()) function.beta = *beta++;
  }
  return functions;
}

Cell Cell::Inside(Region& region) const {
  Cell inner = *this;
  inner.units = region.Capture(units);
  inner.weights = region.Capture(weights);
  if (bias) inner.bias = region.Capture(*bias);
  if (peepholes) inner.peepholes = region.Capture(*peepholes);
  return inner;
}

Operands RnnStep(const Cell& cell, Real input, const Operands& states) {
  return {Activate(cell, 0, Product({input.to(), states[0]}, cell.weights) + input).id()};
}

// The gates are update, reset and hidden.
Operands GruStep(const Cell& cell, Real input, const Operands& states) {
  const Real hidden(input.to(), states[0]);
  const Real weights(input.to(), cell.weights);
  const Real recurrent = cell.linear_before_reset
                             ? Product(hidden, cell.weights, cell.bias)
                             : Product(hidden, Gates(cell, weights, 0, 0, 2).id());
  const Real sums = Gates(cell, recurrent, 1, 0, 2);
  const Real gates = Activate(cell, 0, sums + Gates(cell, input, 1, 0, 2));
  const Real update = Gates(cell, gates, 1, 0);
  const Real reset = Gates(cell, gates, 1, 1);
  const Real remembered = cell.linear_before_reset
                              ? reset * Gates(cell, recurrent, 1, 2)
                              : Product(reset * hidden, Gates(cell, weights, 0, 2).id());
  const Real candidate = Activate(cell, 1, remembered + Gates(cell, input, 1, 2));
  const Real fresh = (1 - update) * candidate;
  return {(fresh + update * hidden).id()};
}

// The gates are input, output, forget and cell. As in ONNX Runtime, only they are clipped.
Operands LstmStep(const Cell& cell, Real input, const Operands& states) {
  Emitter& to = input.to();
  const Real before(to, states[1]);
  const Real sums = Product({to, states[0]}, cell.weights) + input;
  const auto gate = [&](int index, Real seen) {
    Real sum = Gates(cell, sums, 1, index);
    if (cell.peepholes) sum = sum + Gates(cell, {to, *cell.peepholes}, 0, index) * seen;
    return Activate(cell, 0, sum);
  };
  const Real admits = gate(0, before);
  const Real kept = (cell.couples_gates ? 1 - admits : gate(2, before)) * before;
  const Real after = kept + admits * Activate(cell, 1, Gates(cell, sums, 1, 3));
  const Real shows = gate(1, after);
  return {(shows * cell.functions[2](after)).id(), after.id()};
}

}  // namespace nnhal::onnx
