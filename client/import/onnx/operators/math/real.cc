#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {

Real Real::Widened() const {
  return type() == spec::kF16 || type() == spec::kTensorBfloat16 ? As(spec::kF32) : *this;
}

Real Binary(OperationType type, Real a, Real b) {
  return {a.to(), a.to().Binary(type, a.id(), b.id())};
}

Real Where(Real condition, Real if_true, Real if_false) {
  return {condition.to(), condition.to().Select(condition.id(), if_true.id(), if_false.id())};
}

Real operator~(Real x) {
  return Binary(built_in::kBitwiseXor, x, Real(x.to(), x.to().IntegerConstant({x.type()}, {-1})));
}

// Kahan's method: the sum is rounded, but log(u) / (u - 1) hardly depends on that.
Real Log1p(Real x) {
  const Real sum = x + 1;
  const Real added = sum - 1;
  return Where(added == 0, x, Log(sum) * Where(added == x, 1, x / added));
}

// The same in reverse.
Real Expm1(Real x) {
  const Real power = Exp(x);
  const Real excess = power - 1;
  return Where(excess == 0, x, excess * Where(Abs(x) < 1, x / Log(power), 1));
}

// With `rest` in [0, 1], it is enough to give back what its sum with 1 has rounded off.
Real Softplus(Real x) {
  const Real rest = Exp(-Abs(x));
  const Real sum = rest + 1;
  return Max(x, 0) + (Log(sum) + (rest - (sum - 1)));
}

}  // namespace nnhal::onnx
