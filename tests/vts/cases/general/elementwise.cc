// The built-in operations that compute each element by itself.
#include <cmath>
#include <numbers>

#include "tests/vts/cases/general.h"

namespace nnhal::vts {
namespace {

using std::numbers::e;
using std::numbers::ln2;
using std::numbers::sqrt2;

// The four arithmetic operations also take an activation.
Values InputsOf(OperationType type, const Value& a, const Value& b) {
  const bool activates = type == General(kAdd) || type == General(kSub) || type == General(kMul) ||
                         type == General(kDiv);
  return activates ? Values{a, b, 0} : Values{a, b};
}

void AnswerPair(CaseList& cases, OperationType type, std::string_view name, const Value& a,
                const Value& b, const Value& result) {
  cases.Answer(type, name, InputsOf(type, a, b), {result});
}

void AddArithmeticInEachShapeAndType(CaseList& cases) {
  const std::pair<OperationType, Numbers> answers[] = {
      {General(kAdd), {6, 4, 8, 8}},         {General(kSub), {2, 2, 4, 6}},
      {General(kMul), {8, 3, 12, 7}},        {General(kDiv), {2, 3, 3, 7}},
      {General(kPow), {16, 3, 36, 7}},       {General(kMaximum), {4, 3, 6, 7}},
      {General(kMinimum), {2, 1, 2, 1}},     {built_in::kFloorMod, {0, 0, 0, 0}},
      {built_in::kTruncateDiv, {2, 3, 3, 7}}};
  for (const auto& [type, numbers] : answers) {
    AnswerInEachType(cases, type, "rank_5",
                     InputsOf(type, F32(Deep(), {4, 3, 6, 7}), F32({2}, {2, 1})),
                     {F32(Deep(), numbers)});
    const auto whole = [](const Dimensions& shape, const Numbers& values = {}) {
      return Plain(kTensorInt64, shape, values).Exact();
    };
    AnswerPair(cases, type, "rank_0", whole({}, {4}), whole({}, {2}), whole({}, {numbers[0]}));
    AnswerPair(cases, type, "by_rank_0", whole({2}, {4, 6}), whole({}, {2}),
               whole({2}, {numbers[0], numbers[2]}));
    AnswerPair(cases, type, "empty", whole({0, 1}), whole({3}, {1}), whole({0, 3}));
    cases.Generator(
        type,
        [type = type](Random& random) -> Operands {
          const OperandType element =
              random.Pick({kTensorInt64, kTensorInt32, kTensorInt16, kTensorInt8});
          const auto [a, b] = RandomBroadcast(random, 6);
          const Value first = random.Tensor(element, a, -120, 120);
          const Value second = random.Tensor(element, b, type == General(kPow) ? 0 : -9, 9);
          return {InputsOf(type, first, second), {first}};
        },
        8);
  }
  AnswerPair(cases, General(kAdd), "float_rank_0", Scalar(1.5), Scalar(2), Scalar(3.5));
  AnswerPair(cases, General(kMul), "float_empty", Empty({2, 0}), Scalar(2), Empty({2, 0}));
  cases.Refusal(General(kAdd), "empty_with_three", {Empty({0}), F32({3}, {1}), 0}, {F32({3})},
                "shapes [0] and [3] do not broadcast");
  cases.Refusal(General(kAdd), "rank_0_declared_as_1", {Scalar(1), Scalar(2), 0}, {F32({1})},
                "declared as [1], but its shape is []");
}

void AddWideIntegers(CaseList& cases) {
  const auto add = [&](OperationType type, const std::vector<int64_t>& a,
                       const std::vector<int64_t>& b, const std::vector<int64_t>& result) {
    const Dimensions shape = {std::ssize(a)};
    AnswerPair(cases, type, "int64", I64(shape, a), I64(shape, b), I64(shape, result));
  };
  add(General(kAdd), {kHuge, INT64_MAX}, {2, 1}, {kHuge + 2, INT64_MIN});
  add(General(kSub), {kHuge, INT64_MIN}, {kHuge - 1, 1}, {1, INT64_MAX});
  add(General(kMul), {kHuge, 30521, INT64_MIN, INT64_MAX}, {-3, 1000003, -1, INT64_MAX},
      {-3 * kHuge, 30521091563, INT64_MIN, 1});
  const std::vector<int64_t> dividends = {3 * kHuge + 1, -7, 7, INT64_MIN, 5};
  const std::vector<int64_t> divisors = {3, 2, -2, -1, 0};
  add(General(kDiv), dividends, divisors, {kHuge, -4, -4, INT64_MIN, 0});
  add(built_in::kTruncateDiv, dividends, divisors, {kHuge, -3, -3, INT64_MIN, 0});
  add(built_in::kFloorMod, dividends, divisors, {1, 1, -1, 0, 0});
  add(General(kPow), {3, -2, 2, 0, -1}, {39, 63, 64, 0, INT64_MAX},
      {4052555153018976267, INT64_MIN, 0, 1, -1});
  add(General(kMaximum), {kHuge - 1, -kHuge}, {kHuge, 1 - kHuge}, {kHuge, 1 - kHuge});
  add(General(kMinimum), {kHuge, 1 - kHuge}, {kHuge - 1, -kHuge}, {kHuge - 1, -kHuge});
  cases.Refusal(General(kPow), "negative_exponent", {I64({2}, {2}), I64({2}, {1, -3})}, {I64({2})},
                "the exponent of an integer must be at least 0, got -3");
  cases.Answer(General(kAdd), "int64_relu", {I64({3}, {kHuge, -5, INT64_MAX}), I64({1}, {2}), 1},
               {I64({3}, {kHuge + 2, 0, 0})});

  const std::pair<OperationType, std::vector<uint64_t>> unsigned_answers[] = {
      {General(kAdd), {1, kBeyondInt64 + 3}},
      {General(kSub), {UINT64_MAX - 2, kBeyondInt64 + 1}},
      {General(kMul), {UINT64_MAX - 1, kBeyondInt64 + 2}},
      {General(kDiv), {INT64_MAX, kBeyondInt64 + 2}},
      {built_in::kTruncateDiv, {INT64_MAX, kBeyondInt64 + 2}},
      {built_in::kFloorMod, {1, 0}},
      {General(kMaximum), {UINT64_MAX, kBeyondInt64 + 2}},
      {General(kMinimum), {2, 1}}};
  for (const auto& [type, result] : unsigned_answers) {
    AnswerPair(cases, type, "uint64", U64({2}, {UINT64_MAX, kBeyondInt64 + 2}), U64({2}, {2, 1}),
               U64({2}, result));
  }
}

void AddNarrowIntegers(CaseList& cases) {
  const auto wraps = [&](OperationType operation, OperandType type, double a, double b,
                         double result) {
    AnswerPair(cases, operation, Text("wraps_", type), Plain(type, {1}, {a}), Plain(type, {1}, {b}),
               Plain(type, {1}, {result}));
  };
  wraps(General(kAdd), kTensorInt8, 127, 1, -128);
  wraps(General(kSub), kTensorUint8, 1, 2, 255);
  wraps(General(kMul), kTensorInt16, 300, 200, -5536);
  wraps(General(kMul), kTensorUint16, 65535, 65535, 1);
  wraps(General(kMul), kTensorUint32, UINT32_MAX, UINT32_MAX, 1);
  wraps(General(kDiv), kTensorInt32, INT32_MIN, -1, INT32_MIN);
  wraps(built_in::kTruncateDiv, kTensorInt32, INT32_MIN, -1, INT32_MIN);
  wraps(built_in::kFloorMod, kTensorInt32, INT32_MIN, -1, 0);
  wraps(General(kPow), kTensorInt32, 3, 20, -808182895);
}

void AddSignsAndClamps(CaseList& cases) {
  const Value x = I64({4}, {INT64_MIN, -kHuge, 0, kHuge});
  const std::pair<OperationType, std::vector<int64_t>> answers[] = {
      {General(kAbs), {INT64_MIN, kHuge, 0, kHuge}},
      {General(kNeg), {INT64_MIN, kHuge, 0, -kHuge}},
      {built_in::kSign, {-1, -1, 0, 1}},
      {General(kRelu), {0, 0, 0, kHuge}},
      {General(kRelu1), {-1, -1, 0, 1}},
      {General(kRelu6), {0, 0, 0, 6}}};
  for (const auto& [type, result] : answers) {
    cases.Answer(type, "int64", {x}, {I64({4}, result)});
    cases.Answer(type, "rank_0", {Scalar(1)}, {Scalar(type == General(kNeg) ? -1 : 1)});
    cases.Answer(type, "empty", {Empty({0})}, {Empty({0})});
  }
  cases.Answer(General(kNeg), "uint8", {Plain(kTensorUint8, {2}, {0, 1})},
               {Plain(kTensorUint8, {2}, {0, 255})});
  cases.Answer(General(kAbs), "uint64", {U64({1}, {UINT64_MAX})}, {U64({1}, {UINT64_MAX})});
  cases.Answer(built_in::kSign, "uint64", {U64({2}, {UINT64_MAX, 0})}, {U64({2}, {1, 0})});
  AnswerInEachType(cases, General(kRelu6), "rank_5", {F32(Deep(), {0, 5, 6, 7})},
                   {F32(Deep(), {0, 5, 6, 6})});
  cases.Answer(General(kRelu), "nan", {F32({2}, {kNan, -1})}, {F32({2}, {kNan, 0})});
  for (const OperationType type : {kMaximum, kMinimum}) {
    AnswerInEachFloatType(cases, General(type), "nan",
                          {F64({2, 1}, {kNan, 1}), F64({2}, {1, kNan})},
                          {F64({2, 2}, {kNan, kNan, 1, kNan})});
  }
}

void AddRealFunctions(CaseList& cases) {
  constexpr double kLogisticOfOne = e / (1 + e);
  constexpr double kErfOfOne = 0.8427007929497149;
  const struct {
    OperationType type;
    Numbers x;
    Numbers y;
  } functions[] = {
      {General(kExp), {1, 0, -1, -kInfinity}, {e, 1, 1 / e, 0}},
      {General(kLog), {2, 1, 0, -1}, {ln2, 0, -kInfinity, kNan}},
      {General(kSqrt), {2, 9, 0, -1}, {sqrt2, 3, 0, kNan}},
      {General(kRsqrt), {2, 16, 0, kInfinity}, {1 / sqrt2, 0.25, kInfinity, 0}},
      {General(kSin),
       {1, 0, -1, 2},
       {0.8414709848078965, 0, -0.8414709848078965, 0.9092974268256817}},
      {General(kFloor), {-1.5, 1.5, 2, kInfinity}, {-2, 1, 2, kInfinity}},
      {built_in::kCeil, {-1.5, 1.25, 2, kNan}, {-1, 2, 2, kNan}},
      {built_in::kErf, {1, 0, -1, kInfinity}, {kErfOfOne, 0, -kErfOfOne, 1}},
      {General(kLogistic), {1, 0, -1, 64}, {kLogisticOfOne, 0.5, 1 - kLogisticOfOne, 1}},
      {built_in::kSilu, {1, 0, -1, 64}, {kLogisticOfOne, 0, kLogisticOfOne - 1, 64}},
      {General(kTanh), {1, 0, -64, 64}, {(e * e - 1) / (e * e + 1), 0, -1, 1}},
      {General(kHardSwish), {1, -1.5, -4, 4}, {2.0 / 3, -0.375, 0, 4}},
  };
  for (const auto& [type, x, y] : functions) {
    AnswerInEachFloatType(cases, type, "rank_5", {F64(Deep(), x)}, {F64(Deep(), y)});
    cases.Answer(type, "rank_0", {Scalar(x[0])}, {Scalar(y[0])});
    cases.Answer(type, "empty", {Empty({3, 0})}, {Empty({3, 0})});
  }
  for (const OperationType type : {built_in::kErf, built_in::kSilu, built_in::kCeil}) {
    cases.Generator(
        type,
        [](Random& random) -> Operands {
          const OperandType element = random.FloatType();
          const Value input = random.Tensor(element, RandomBroadcast(random, 5).first, -6, 6);
          return {{input}, {input}};
        },
        8);
  }
  AnswerInEachFloatType(cases, General(kElu), "signs", {F64({2}, {-1, 3}), 0.5},
                        {F64({2}, {(1 / e - 1) / 2, 3})});
  AnswerInEachFloatType(cases, General(kPrelu), "by_rank_0",
                        {F64({2}, {-2, 3}), F64({}, {0.25}).Exact()}, {F64({2}, {-0.5, 3})});
  cases
      .Answer(General(kAdd), "beyond_float32", {F64({1}, {1}), F64({1}, {0x1p-52}), 0},
              {F64({1}, {1 + 0x1p-52})})
      .WithoutTolerance();
}

void AddComparisons(CaseList& cases) {
  // The first operand is below, equal to and above the second.
  const std::pair<OperationType, Numbers> answers[] = {
      {kEqual, {0, 1, 0}},     {kNotEqual, {1, 0, 1}}, {kLess, {1, 0, 0}},
      {kLessEqual, {1, 1, 0}}, {kGreater, {0, 0, 1}},  {kGreaterEqual, {0, 1, 1}}};
  for (const auto& [nnapi, numbers] : answers) {
    const OperationType type = General(nnapi);
    const Value result = B8({3}, numbers);
    cases.Answer(type, "int64", {I64({3}, {kHuge - 1, kHuge, kHuge + 1}), I64({}, {kHuge}).Exact()},
                 {result});
    cases.Answer(type, "uint64",
                 {U64({3}, {1, kBeyondInt64, kBeyondInt64 + 1}), U64({1}, {kBeyondInt64})},
                 {result});
    cases.Answer(type, "nan", {Scalar(kNan), Scalar(kNan)},
                 {B8({}, {nnapi == kNotEqual ? 1.0 : 0.0}).Exact()});
    cases.Answer(type, "empty", {Empty({0}), Scalar(1)}, {B8({0}).Exact()});
  }
  AnswerInEachType(cases, General(kLess), "both_broadcast", {F32({2, 1}, {0, 1}), F32({2}, {0, 1})},
                   {B8({2, 2}, {0, 1, 0, 0})});

  const Value yes = B8({}, {1}).Exact();
  const Value no = B8({}, {0}).Exact();
  const Value flags = B8({2}, {0, 1});
  cases.Answer(General(kLogicalAnd), "by_rank_0", {flags, yes}, {flags});
  cases.Answer(General(kLogicalAnd), "rank_0", {no, yes}, {no});
  cases.Answer(General(kLogicalOr), "by_rank_0", {flags, no}, {flags});
  cases.Answer(General(kLogicalOr), "rank_0", {no, yes}, {yes});
  cases.Answer(General(kLogicalNot), "rank_0", {no}, {yes});

  AnswerInEachType(cases, General(kSelect), "all_broadcast",
                   {B8({2, 1}, {1, 0}), F32({2}, {1, 2}), Scalar(0)}, {F32({2, 2}, {1, 2, 0, 0})});
  cases.Answer(General(kSelect), "int64", {flags, I64({1}, {kHuge}), I64({2}, {-kHuge, 0})},
               {I64({2}, {-kHuge, kHuge})});
  cases.Answer(General(kSelect), "rank_0", {no, Scalar(1), Scalar(2)}, {Scalar(2)});
  cases.Answer(General(kSelect), "empty", {flags, Empty({0, 1}), Scalar(2)}, {Empty({0, 2})});
  cases.Refusal(General(kSelect), "shapes", {flags, Scalar(1), F32({3}, {2})}, {F32({2})},
                "shapes [2] and [3] do not broadcast");
}

}  // namespace

void AddGeneralElementwiseCases(CaseList& cases) {
  AddArithmeticInEachShapeAndType(cases);
  AddWideIntegers(cases);
  AddNarrowIntegers(cases);
  AddSignsAndClamps(cases);
  AddRealFunctions(cases);
  AddComparisons(cases);
}

}  // namespace nnhal::vts
