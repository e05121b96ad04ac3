// Lets an elementwise lowering read as its formula.
//
//   Real Softsign(Real x) { return x / (1 + Abs(x)); }
#pragma once

#include <concepts>
#include <limits>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A tensor, with the Emitter that appends the operations on it. It has numbers of any plain type,
// or the booleans that a comparison gives.
class Real {
 public:
  Real(Emitter& to, OperandId id) : to_(&to), id_(id) {}

  Emitter& to() const { return *to_; }
  OperandId id() const { return id_; }
  OperandType type() const { return to_->Info(id_).type; }
  bool is_float() const { return IsFloat(ElementTypeOf(type())); }

  Real Like(double value) const { return {*to_, to_->Scalar(id_, value)}; }
  Real Apply(OperationType function) const { return {*to_, to_->Apply(function, {id_})}; }
  Real As(OperandType type) const { return {*to_, to_->Convert(id_, {type})}; }

  // Floats of 16 bits as float32, so that a formula rounds to them only once.
  Real Widened() const;
  // The same, and integers as float64.
  Real AsFloats() const { return is_float() ? Widened() : As(spec::kTensorFloat64); }

 private:
  Emitter* to_;
  OperandId id_;
};

inline Real RealInput(NodeLowering& node, size_t i) { return {node, node.Input(i)}; }

// A number takes the type of the tensor beside it.
Real Binary(OperationType type, Real a, Real b);
inline Real Binary(OperationType type, Real a, double b) { return Binary(type, a, a.Like(b)); }
inline Real Binary(OperationType type, double a, Real b) { return Binary(type, b.Like(a), b); }

Real operator+(Real a, auto b) { return Binary(OperationType::kAdd, a, b); }
Real operator-(Real a, auto b) { return Binary(OperationType::kSub, a, b); }
Real operator*(Real a, auto b) { return Binary(OperationType::kMul, a, b); }
Real operator/(Real a, auto b) { return Binary(OperationType::kDiv, a, b); }
inline Real operator+(double a, Real b) { return b.Like(a) + b; }
inline Real operator-(double a, Real b) { return b.Like(a) - b; }
inline Real operator*(double a, Real b) { return b.Like(a) * b; }
inline Real operator/(double a, Real b) { return b.Like(a) / b; }

Real operator<(Real a, auto b) { return Binary(OperationType::kLess, a, b); }
Real operator>(Real a, auto b) { return Binary(OperationType::kGreater, a, b); }
Real operator<=(Real a, auto b) { return Binary(OperationType::kLessEqual, a, b); }
Real operator>=(Real a, auto b) { return Binary(OperationType::kGreaterEqual, a, b); }
Real operator==(Real a, auto b) { return Binary(OperationType::kEqual, a, b); }
Real operator!=(Real a, auto b) { return Binary(OperationType::kNotEqual, a, b); }

// Both give NaN if either side is.
Real Min(Real a, auto b) { return Binary(OperationType::kMinimum, a, b); }
Real Max(Real a, auto b) { return Binary(OperationType::kMaximum, a, b); }

Real Where(Real condition, Real if_true, Real if_false);
inline Real Where(Real condition, Real a, double b) { return Where(condition, a, a.Like(b)); }
inline Real Where(Real condition, double a, Real b) { return Where(condition, b.Like(a), b); }

Real operator~(Real x);
inline Real operator-(Real x) { return x.Apply(OperationType::kNeg); }
inline Real Abs(Real x) { return x.Apply(OperationType::kAbs); }
inline Real Sign(Real x) { return x.Apply(built_in::kSign); }
inline Real Exp(Real x) { return x.Apply(OperationType::kExp); }
inline Real Log(Real x) { return x.Apply(OperationType::kLog); }
inline Real Sqrt(Real x) { return x.Apply(OperationType::kSqrt); }
inline Real Tanh(Real x) { return x.Apply(OperationType::kTanh); }
inline Real Logistic(Real x) { return x.Apply(OperationType::kLogistic); }

// These keep their relative accuracy where the result is near 0, and overflow only if it does.
Real Log1p(Real x);
Real Expm1(Real x);
Real Softplus(Real x);  // log(1 + exp(x))

// Rules for an operator that is one operation.
template <OperationType kType>
Result UnaryRule(NodeLowering& node) {
  return node.Apply(kType, {node.Input(0)});
}
template <OperationType kType>
Result BinaryRule(NodeLowering& node) {
  return node.Binary(kType, node.Input(0), node.Input(1));
}

// `function` of the node's first input, computed in floats and given in that input's type.
template <std::invocable<Real> Function>
OperandId MapInput(NodeLowering& node, Function function) {
  const Real x = RealInput(node, 0);
  return function(x.AsFloats()).As(x.type()).id();
}
template <Real (*kFunction)(Real)>
Result FormulaRule(NodeLowering& node) {
  return MapInput(node, kFunction);
}

}  // namespace nnhal::onnx
