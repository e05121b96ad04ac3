#include <cstdint>
#include <utility>

#include "tests/vts/cases/families.h"
#include "tests/vts/cases/numeric.h"

namespace nnhal::vts {
namespace {

// Small whole numbers, which tie often and which every type holds exactly.
Value RandomWholeNumbers(Random& random, OperandType type, const Dimensions& shape) {
  if (type == kTensorBool8) return random.Tensor(type, shape);
  const int steps = IsQuantized(type) ? random.Pick({1, 2, 4}) : 1;
  const Value encoding = FixedEncoding(type, 1.0F / steps, random.Pick({20, 128, 200}));
  Numbers numbers(ElementCount(shape));
  for (double& number : numbers) number = random.Int(-2, 2) * steps + encoding.zero_point;
  return {encoding.WithShape(shape), numbers};
}

Operands RandomPair(Random& random, OperationType operation) {
  const OperandType type = RandomType(random, operation);
  const auto [a, b] = RandomBroadcast(random, 5);
  return {{RandomWholeNumbers(random, type, a), RandomWholeNumbers(random, type, b)}, {B8({})}};
}

void AddComparisons(CaseList& cases) {
  // In each pair of tensors, the first is below, then equal to, then above the second.
  const std::pair<const char*, Values> operands[] = {
      {"float", {F32({3}, {-kInfinity, -0.0, 0.5}), F32({1}, {0})}},
      {"int32", {I32({1}, {INT32_MAX - 1}), I32({3}, {INT32_MAX, INT32_MAX - 1, INT32_MIN})}},
      {"quantized", {QU8({3}, 0.5, 200, {202, 204, 206}), QU8({1}, 0.25, 10, {18})}},
      {"bool", {B8({3}, {0, 1, 1}), B8({3}, {1, 1, 0})}},
  };
  const std::pair<OperationType, Numbers> answers[] = {
      {kEqual, {0, 1, 0}},     {kNotEqual, {1, 0, 1}}, {kLess, {1, 0, 0}},
      {kLessEqual, {1, 1, 0}}, {kGreater, {0, 0, 1}},  {kGreaterEqual, {0, 1, 1}},
  };
  for (const auto& [type, outputs] : answers) {
    for (const auto& [name, inputs] : operands) {
      cases.Answer(type, name, inputs, {B8({3}, outputs)}).AlsoFloat16().AlsoSigned();
    }
    cases.Answer(type, "nan", {F32({2}, {kNan, 1}), F32({1}, {kNan})},
                 {B8({2}, {type == kNotEqual ? 1.0 : 0.0})});
    cases.Refusal(type, "no_broadcast", {F32({3}, {1}), F32({2}, {1})}, {B8({3})},
                  "shapes [3] and [2] do not broadcast");
    cases.Generator(
        type, [operation = type](Random& random) { return RandomPair(random, operation); }, 12);
  }
}

void AddLogic(CaseList& cases) {
  const Value column = B8({2, 1}, {0, 1});
  const Value row = B8({2}, {0, 1});
  cases.Answer(kLogicalAnd, "truth_table", {column, row}, {B8({2, 2}, {0, 0, 0, 1})});
  cases.Answer(kLogicalOr, "truth_table", {column, row}, {B8({2, 2}, {0, 1, 1, 1})});
  cases.Answer(kLogicalNot, "truth_table", {row}, {B8({2}, {1, 0})});
  cases.Refusal(kLogicalNot, "int32", {I32({1}, {1})}, {B8({1})}, "must be TENSOR_BOOL8");
  for (const OperationType type : {kLogicalAnd, kLogicalOr}) {
    cases.Refusal(type, "no_broadcast", {row, B8({3}, {1})}, {B8({3})}, "do not broadcast");
    cases.Generator(type, [type](Random& random) { return RandomPair(random, type); }, 8);
  }
  const auto random_not = [](Random& random) -> Operands {
    return {{random.Tensor(kTensorBool8, random.Shape(random.Int(1, 5)))}, {B8({})}};
  };
  cases.Generator(kLogicalNot, random_not, 4);
}

void AddSelect(CaseList& cases) {
  const Value condition = B8({3}, {1, 0, 1});
  const Value numbers = F32({3}, {1, kInfinity, 3});
  cases
      .Answer(kSelect, "float", {condition, numbers, F32({3}, {kNan, 5, 6})}, {F32({3}, {1, 5, 3})})
      .AlsoFloat16();
  cases.Answer(kSelect, "int32", {condition, I32({3}, {INT32_MAX}), I32({3}, {INT32_MIN})},
               {I32({3}, {INT32_MAX, INT32_MIN, INT32_MAX})});
  cases
      .Answer(kSelect, "requantized",
              {condition, QU8({3}, 1, 0, {5, 0, 200}), QU8({3}, 0.25, 128, {120})},
              {QU8({3}, 0.5, 10, {20, 6, 255})})
      .AlsoSigned();
  cases.Refusal(kSelect, "short_if_true", {condition, F32({1}, {1}), numbers}, {F32({3})},
                "if_true must have shape [3], got [1]");
  cases.Refusal(kSelect, "short_if_false", {condition, numbers, F32({1}, {1})}, {F32({3})},
                "if_false must have shape [3], got [1]");
  cases.Generator(kSelect, [](Random& random) -> Operands {
    const OperandType type = RandomType(random, kSelect);
    const Dimensions shape = random.Shape(random.Int(1, 5));
    return {{random.Tensor(kTensorBool8, shape), random.Tensor(type, shape, -9, 9),
             random.Tensor(type, shape, -3, 3)},
            {random.Tensor(type, {}, -6, 6)}};
  });
}

}  // namespace

void AddComparisonCases(CaseList& cases) {
  AddComparisons(cases);
  AddLogic(cases);
  AddSelect(cases);
}

}  // namespace nnhal::vts
