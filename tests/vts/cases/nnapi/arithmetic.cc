#include <cstdint>
#include <numbers>

#include "tests/vts/cases/any_type.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/cases/numeric.h"

namespace nnhal::vts {
namespace {

using std::numbers::e;
using std::numbers::pi;

constexpr double kMin = INT32_MIN;
constexpr double kMax = INT32_MAX;

bool TakesActivation(OperationType type) {
  return type == kAdd || type == kSub || type == kMul || type == kDiv;
}

// The operands, with no activation if the operation takes one.
Values Inputs(OperationType type, const Value& a, const Value& b) {
  return TakesActivation(type) ? Values{a, b, 0} : Values{a, b};
}

void AddBinaryAnswers(CaseList& cases) {
  const struct {
    OperationType type;
    Numbers floats;
    Numbers integers;   // None if the operation lacks the type.
    Numbers quantized;  // Likewise.
  } answers[] = {
      {kAdd, {6, -0.5, -5, 2.25}, {7, -3, 3, -7, 9, kMin, kMax, kMin + 1}, {120, 68, 255}},
      {kSub, {2, 1.5, 1, -1.75}, {3, -7, 7, -3, 9, kMax - 1, kMin + 1, kMax}, {104, 108, 255}},
      {kMul, {8, -0.5, 6, 0.5}, {10, -10, -10, 10, 0, kMax, kMin, kMin}, {124, 160, 255}},
      {kDiv, {2, -0.5, 2.0 / 3, 0.125}, {2, -3, -3, 2, 0, kMax, kMin, kMin}, {}},
      {kPow, {16, 2, -0.125, 0.0625}, {}, {}},
      {kMaximum, {4, 0.5, -2, 2}, {5, 2, 5, -2, 9, kMax, -1, 1}, {112, 88, 255}},
      {kMinimum, {2, -1, -3, 0.25}, {2, -5, -2, -5, 0, 1, kMin, kMin}, {108, 80, 140}},
  };
  const Value float_a = F32({4}, {4, 0.5, -2, 0.25});
  const Value float_b = F32({4}, {2, -1, -3, 2});
  const Value int_a = I32({8}, {5, -5, 5, -5, 9, kMax, kMin, kMin});
  const Value int_b = I32({8}, {2, 2, -2, -2, 0, 1, -1, 1});
  const Value quantized_a = QU8({3}, 0.5, 128, {134, 122, 248});  // 3, -3, 60
  const Value quantized_b = QU8({3}, 0.25, 50, {58, 30, 90});     // 2, -5, 10
  for (const auto& [type, floats, integers, quantized] : answers) {
    cases.Answer(type, "float", Inputs(type, float_a, float_b), {F32({4}, floats)}).AlsoFloat16();
    if (!integers.empty()) {
      cases.Answer(type, "int32", Inputs(type, int_a, int_b), {I32({8}, integers)});
    }
    if (!quantized.empty()) {
      cases
          .Answer(type, "quantized", Inputs(type, quantized_a, quantized_b),
                  {QU8({3}, 0.25, 100, quantized)})
          .AlsoSigned();
    }
  }
  // The low bits of this product lie beyond what a double holds.
  cases.Answer(kMul, "int32_wide", {I32({1}, {kMax}), I32({1}, {kMax}), 0}, {I32({1}, {1})});
  cases.Answer(kDiv, "by_zero", {F32({2}, {1, -1}), F32({1}, {0}), 0},
               {F32({2}, {kInfinity, -kInfinity})});
}

// SUB shows a swap of its operands, which ADD and MUL would hide.
void AddBroadcasts(CaseList& cases) {
  const struct {
    const char* name;
    Dimensions a;  // Holds 10, 20, 30, ...
    Dimensions b;  // Holds 1, 2, 3, ...
    Value difference;
  } patterns[] = {
      {"scalar_b", {2, 2}, {1}, F32({2, 2}, {9, 19, 29, 39})},
      {"scalar_a", {1}, {2, 2}, F32({2, 2}, {9, 8, 7, 6})},
      {"row", {2, 3}, {3}, F32({2, 3}, {9, 18, 27, 39, 48, 57})},
      {"column", {2, 3}, {2, 1}, F32({2, 3}, {9, 19, 29, 38, 48, 58})},
      {"both", {2, 1}, {3}, F32({2, 3}, {9, 8, 7, 19, 18, 17})},
      {"middle", {2, 2, 2}, {2, 1, 2}, F32({2, 2, 2}, {9, 18, 29, 38, 47, 56, 67, 76})},
      {"interleaved", {2, 1, 2, 1}, {2, 1, 1}, F32({2, 2, 2, 1}, {9, 19, 8, 18, 29, 39, 28, 38})},
  };
  for (const auto& [name, a, b, difference] : patterns) {
    cases.Answer(kSub, Text("broadcast_", name),
                 {F32(a, Iota(ElementCount(a), 10, 10)), F32(b, Iota(ElementCount(b))), 0},
                 {difference});
  }
  AnswerWithEmptyInputs(cases, kAdd, {F32({0, 1}), F32({3}, {1}), 0}, {F32({0, 3})});
}

void AddActivations(CaseList& cases) {
  const Numbers clamped[] = {{-4, -0.5, 3, 8}, {0, 0, 3, 8}, {-1, -0.5, 1, 1}, {0, 0, 3, 6}};
  for (int code = 0; code < 4; ++code) {
    cases.Answer(kAdd, Text("activation_", code), {F32({4}, {-5, -1.5, 2, 7}), F32({1}, {1}), code},
                 {F32({4}, clamped[code])});
  }
  cases
      .Answer(kMul, "quantized_relu6", {QU8({3}, 1, 10, {8, 12, 20}), QU8({1}, 0.125, 0, {16}), 3},
              {QU8({3}, 0.25, 100, {100, 116, 124})})
      .AlsoSigned();
}

void AddUnaryAnswers(CaseList& cases) {
  AddFloatAnswers(cases, kAbs, {-2.5, 0, 3, -kInfinity}, {2.5, 0, 3, kInfinity});
  AddFloatAnswers(cases, kNeg, {-2.5, 0, 3, kInfinity}, {2.5, 0, -3, -kInfinity});
  AddFloatAnswers(cases, kExp, {0, 1, -2, -200, 200}, {1, e, 1 / (e * e), 0, kInfinity});
  AddFloatAnswers(cases, kLog, {1, e, 1024, 0}, {0, 1, 10 * std::numbers::ln2, -kInfinity});
  AddFloatAnswers(cases, kSqrt, {0, 0.25, 2, 10000}, {0, 0.5, std::numbers::sqrt2, 100});
  AddFloatAnswers(cases, kRsqrt, {0.25, 1, 10000, 0}, {2, 1, 0.01, kInfinity});
  AddFloatAnswers(cases, kSin, {0, pi / 6, pi / 2, pi, -5 * pi / 2}, {0, 0.5, 1, 0, -1});
  AddFloatAnswers(cases, kFloor, {-1.5, -0.25, 0.75, 2, 1e10}, {-2, -1, 0, 2, 1e10});
  const Value integers = I32({4}, {-7, 0, kMax, kMin});
  cases.Answer(kAbs, "int32", {integers}, {I32({4}, {7, 0, kMax, kMin})});
  cases.Answer(kNeg, "int32", {integers}, {I32({4}, {7, 0, -kMax, kMin})});
  cases
      .Answer(kRsqrt, "quantized", {QU8({4}, 0.25, 10, {11, 14, 26, 10})},
              {QU8({4}, 1.0F / 64, 20, {148, 84, 52, 255})})
      .AlsoSigned();
}

void AddRefusals(CaseList& cases) {
  const Value one = F32({1}, {1});
  for (const OperationType type : {kAdd, kSub, kMul, kDiv, kPow, kMaximum, kMinimum}) {
    cases.Refusal(type, "no_broadcast", Inputs(type, F32({2, 3}, {1}), F32({2}, {1})),
                  {F32({2, 3})}, "shapes [2, 3] and [2] do not broadcast");
    if (!TakesActivation(type)) continue;
    cases.Refusal(type, "bad_activation", {one, one, 4}, {F32({1})},
                  "activation must be 0 to 3, got 4");
    cases.Refusal(type, "int32_activation", {I32({1}, {1}), I32({1}, {1}), 1}, {I32({1})},
                  "activation must be 0 for TENSOR_INT32, got 1");
    cases.Refusal(type, "rank_5", {F32({1, 1, 1, 1, 1}, {1}), one, 0}, {F32({1, 1, 1, 1, 1})},
                  "must have rank 1 to 4");
  }
  cases
      .Refusal(kMul, "small_scale", {QU8({1}, 0.5, 0, {1}), QU8({1}, 0.5, 0, {1}), 0},
               {QU8({1}, 0.25, 0)}, "a scale above the product")
      .AlsoSigned();
  for (const OperationType type : {kAbs, kNeg, kExp, kLog, kSqrt, kRsqrt, kSin, kFloor}) {
    cases.Refusal(type, "wrong_output_shape", {one}, {F32({2})}, "its shape is [1]");
  }
}

Operands RandomBinary(Random& random, OperationType operation) {
  const OperandType type = RandomType(random, operation);
  const bool is_int32 = type == kTensorInt32;
  const auto [a, b] = RandomBroadcast(random, TakesActivation(operation) ? 4 : 6);
  const double limit = is_int32 ? 1000 : 3;
  // A float's base and divisor stay away from 0.
  Values inputs = {random.Tensor(type, a, operation == kPow ? 0.5 : -limit, limit),
                   random.Tensor(type, b, operation == kDiv && !is_int32 ? 0.5 : -limit, limit)};
  if (TakesActivation(operation)) inputs.emplace_back(is_int32 ? 0 : random.Int(0, 3));
  return {inputs, {random.Tensor(type, {}, -6, 6)}};
}

Operands RandomUnary(Random& random, OperationType operation) {
  const OperandType type = RandomType(random, operation);
  const Dimensions shape = random.Shape(random.Int(1, operation == kFloor ? 4 : 5));
  const bool needs_positive = operation == kLog || operation == kSqrt || operation == kRsqrt;
  return {{random.Tensor(type, shape, needs_positive ? 0.1 : -4, 4)},
          {random.Tensor(type, {}, 0, 4)}};
}

}  // namespace

void AddArithmeticCases(CaseList& cases) {
  for (const OperationType type : {kMaximum, kMinimum}) {
    cases
        .Answer(type, "nan", {F32({3}, {kNan, 1, 2}), F32({3}, {1, kNan, 2})},
                {F32({3}, {kNan, kNan, 2})})
        .AlsoFloat16();
  }
  AddBinaryAnswers(cases);
  AddBroadcasts(cases);
  AddActivations(cases);
  AddUnaryAnswers(cases);
  AddRefusals(cases);
  for (const OperationType type : {kAdd, kSub, kMul, kDiv, kPow, kMaximum, kMinimum}) {
    cases.Generator(type, [type](Random& random) { return RandomBinary(random, type); });
  }
  for (const OperationType type : {kAbs, kNeg, kExp, kLog, kSqrt, kRsqrt, kSin, kFloor}) {
    cases.Generator(type, [type](Random& random) { return RandomUnary(random, type); }, 8);
  }
}

}  // namespace nnhal::vts
