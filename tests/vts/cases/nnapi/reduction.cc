#include <cstdint>
#include <utility>

#include "tests/vts/cases/any_type.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/cases/numeric.h"

namespace nnhal::vts {
namespace {

Value KeepDims(OperationType type, bool keep) {
  return type == kMean ? Value(keep ? 1 : 0) : Value(keep);
}

void AddAnswersAndRefusals(CaseList& cases) {
  const Value numbers = F32({2, 2, 2}, {1, 2, 3, 4, -1, 0.5, 2, -2});
  const Value flags = B8({2, 2, 2}, {1, 1, 0, 0, 1, 1, 0, 1});
  const struct {
    OperationType type;
    const Value& input;
    Numbers last_axis;
    Numbers outer_axes;
    Numbers all_axes;
  } answers[] = {
      {kMean, numbers, {1.5, 3.5, -0.25, 0}, {0.625, 1.75}, {1.1875}},
      {kReduceSum, numbers, {3, 7, -0.5, 0}, {2.5, 7}, {9.5}},
      {kReduceProd, numbers, {2, 12, -0.5, -4}, {-1, -48}, {48}},
      {kReduceMax, numbers, {2, 4, 0.5, 2}, {2, 4}, {4}},
      {kReduceMin, numbers, {1, 3, -1, -2}, {-1, -2}, {-2}},
      {kReduceAll, flags, {1, 0, 1, 0}, {1, 0}, {0}},
      {kReduceAny, flags, {1, 0, 1, 1}, {1, 1}, {1}},
  };
  for (const auto& [type, input, last_axis, outer_axes, all_axes] : answers) {
    const Value keep = KeepDims(type, true);
    const Value drop = KeepDims(type, false);
    cases
        .Answer(type, "last_axis", {input, Ints({-1}), drop},
                {{input.WithShape({2, 2}), last_axis}})
        .AlsoFloat16();
    cases.Answer(type, "repeated_axis", {input, Ints({2, 0, -3}), keep},
                 {{input.WithShape({1, 2, 1}), outer_axes}});
    cases.Answer(type, "all_axes", {input, Ints({0, 1, 2}), drop},
                 {{input.WithShape({1}), all_axes}});
    for (const int axis : {-4, 3}) {
      cases.Refusal(type, Text("axis_", axis), {input, Ints({0, axis}), drop},
                    {input.WithShape({2})}, Text("axes must be -3 to 2, got ", axis));
    }
  }
}

void AddEdges(CaseList& cases) {
  const Value first = Ints({0});
  cases.Answer(kMean, "large_sum", {F16({49}, {60000}), first, 0}, {F16({1}, {60000})});
  cases.Answer(kMean, "negative_keep_dims", {F32({2, 1}, {1, 3}), first, -1}, {F32({1}, {2})});
  cases.Answer(kReduceSum, "large_partial_sum", {F16({3}, {60000, 60000, -60000}), first, false},
               {F16({1}, {60000})});
  // In half precision, adding 1 has no effect from 2048 on.
  cases.Answer(kReduceSum, "many_terms", {F16({3000}, {1}), first, false}, {F16({1}, {3000})});
  cases.Answer(kReduceMax, "lowest", {F32({2}, {-3e38, -kInfinity}), first, false},
               {F32({1}, {-3e38})});
  cases.Answer(kReduceMin, "highest", {F32({2}, {3e38, kInfinity}), first, false},
               {F32({1}, {3e38})});
  AnswerWithEmptyInputs(cases, kReduceSum, {F32({0, 2}), first, false}, {F32({2}, {0})});
  AnswerWithEmptyInputs(cases, kReduceProd, {F32({0, 2}), first, false}, {F32({2}, {1})});
  AnswerWithEmptyInputs(cases, kMean, {F32({2, 0}), first, 0}, {F32({0})});

  const Value quantized = QU8({2, 2}, 0.5, 100, {0, 255, 20, 201});
  const std::pair<OperationType, Numbers> answers[] = {
      {kMean, {10, 228}}, {kReduceMax, {20, 255}}, {kReduceMin, {0, 201}}};
  for (const auto& [type, outputs] : answers) {
    const Values inputs = {quantized, first, KeepDims(type, false)};
    cases.Answer(type, "quantized", inputs, {QU8({2}, 0.5, 100, outputs)}).AlsoSigned();
    cases.Refusal(type, "other_scale", inputs, {QU8({2}, 1, 100)},
                  "must have the scale and zero point of input");
  }
}

void AddIndexOfExtreme(CaseList& cases) {
  const struct {
    const char* name;
    Value input;
    int axis;
    Dimensions shape;
    Numbers largest;
    Numbers smallest;
  } answers[] = {
      {"rows", F32({2, 3}, {-3, -1, -2, kInfinity, 0, -kInfinity}), -1, {2}, {1, 0}, {0, 2}},
      {"middle_axis", F32({1, 3, 2}, {1, 9, 5, 8, 3, 7}), 1, {1, 2}, {1, 0}, {0, 2}},
      {"first_of_a_tie", F32({5}, {2, 1, 3, 1, 3}), 0, {1}, {2}, {1}},
      {"int32", I32({3}, {INT32_MAX - 1, INT32_MAX, INT32_MAX - 2}), 0, {1}, {1}, {2}},
      {"quantized", QU8({3}, 0.5, 100, {127, 255, 0}), 0, {1}, {1}, {2}},
  };
  for (const auto& [name, input, axis, shape, largest, smallest] : answers) {
    cases.Answer(kArgmax, name, {input, axis}, {I32(shape, largest)}).AlsoFloat16().AlsoSigned();
    cases.Answer(kArgmin, name, {input, axis}, {I32(shape, smallest)}).AlsoFloat16().AlsoSigned();
  }
  for (const OperationType type : {kArgmax, kArgmin}) {
    cases.Refusal(type, "bad_axis", {F32({2}, {1}), 1}, {I32({1})}, "axis must be -1 to 0, got 1");
    CaseList as_answer;
    AnswerWithEmptyInputs(as_answer, type, {F32({0, 2}), 0}, {I32({2})});
    TestCase empty = as_answer.written().front();
    empty.expectation = Expectation::kFailure;
    empty.error_words = "input is empty: [0, 2]";
    cases.Add(std::move(empty));
  }
}

Operands RandomReduction(Random& random, OperationType operation) {
  const int64_t rank = random.Int(1, 4);
  Dimensions axes(random.Int(1, rank));
  for (int64_t& axis : axes) axis = random.Int(-rank, rank - 1);
  // Products stay short and their factors near 1, so that neither they nor their errors grow.
  const bool is_product = operation == kReduceProd;
  const bool is_logical = operation == kReduceAll || operation == kReduceAny;
  const Dimensions shape = random.Shape(rank, is_product || is_logical ? 2 : 5);
  const OperandType type = RandomType(random, operation);
  const Value input = random.Tensor(type, shape, is_product ? 0.75 : -1, is_product ? 1.25 : 1);
  return {{input, Ints(axes), KeepDims(operation, random.Chance())}, {input}};
}

// The elements are a shuffle of distinct numbers that every type holds exactly.
Operands RandomIndexOfExtreme(Random& random) {
  const int64_t rank = random.Int(1, 5);
  const Dimensions shape = random.Shape(rank, rank > 3 ? 3 : 6);
  const OperandType type = RandomType(random, kArgmax);
  Numbers numbers = Iota(ElementCount(shape), type == kTensorQuant8Asymm ? 0 : -120);
  for (int64_t i = 1; i < std::ssize(numbers); ++i)
    std::swap(numbers[i], numbers[random.Int(0, i)]);
  return {{{random.Tensor(type, shape), numbers}, random.Int(-rank, rank - 1)}, {I32({})}};
}

}  // namespace

void AddReductionCases(CaseList& cases) {
  AddAnswersAndRefusals(cases);
  AddEdges(cases);
  AddIndexOfExtreme(cases);
  for (const OperationType type :
       {kMean, kReduceSum, kReduceProd, kReduceMax, kReduceMin, kReduceAll, kReduceAny}) {
    cases.Generator(type, [type](Random& random) { return RandomReduction(random, type); });
  }
  cases.Generator(kArgmax, RandomIndexOfExtreme);
  cases.Generator(kArgmin, RandomIndexOfExtreme);
}

}  // namespace nnhal::vts
