// The general products and norms, ATTENTION and ROTARY.
#include <cmath>
#include <numbers>

#include "tests/vts/cases/general.h"

namespace nnhal::vts {
namespace {

using std::numbers::e;

// The softmax of {0, 1}.
constexpr double kLow = 1 / (1 + e);
constexpr double kHigh = e / (1 + e);

void AddProducts(CaseList& cases) {
  const OperationType matmul = General(kBatchMatmul);
  AnswerInEachType(cases, matmul, "batches_broadcast",
                   {F32({2, 1, 1, 1, 2}, {1, 2, 3, 4}), F32({2, 2, 1}, {1, 0, 2, 3}), false, false},
                   {F32({2, 1, 2, 1, 1}, {1, 8, 3, 18})});
  cases.Answer(matmul, "one_matrix_transposed",
               {Counting({2, 2, 1}), F32({2, 2}, {1, 10, 100, 0}), true, true},
               {F32({2, 1, 2}, {21, 100, 43, 300})});
  cases.Answer(matmul, "int64",
               {I64({2, 2}, {kHuge, 1, INT64_MAX, 2}), I64({2, 1}, {-3, -1}), false, false},
               {I64({2, 1}, {-3 * kHuge - 1, INT64_MIN + 1})});
  cases.Answer(matmul, "wraps_int8",
               {Plain(kTensorInt8, {1, 2}, {100}), Plain(kTensorInt8, {2, 1}, {1}), false, false},
               {Plain(kTensorInt8, {1, 1}, {-56})});
  cases.Answer(matmul, "no_depth", {Empty({2, 0}), Empty({0, 3}), false, false},
               {F32({2, 3}, {0})});
  cases.Answer(matmul, "no_batches", {Empty({0, 1, 2}), Counting({2, 3}), false, false},
               {Empty({0, 1, 3})});
  cases.Refusal(matmul, "batches", {Counting({2, 1, 1}), Counting({3, 1, 1}), false, false},
                {F32({3, 1, 1})}, "shapes [2] and [3] do not broadcast");
  cases.Generator(matmul, [](Random& random) -> Operands {
    const OperandType type = random.FloatType();
    const Dimensions batches = random.Shape(3, 3);
    const Dimensions sizes = random.Shape(3, 19);
    const auto matrices = [&](int64_t rows, int64_t columns, bool transposed) {
      Dimensions shape = random.BroadcastableTo(batches);
      shape.insert(shape.end(), {transposed ? columns : rows, transposed ? rows : columns});
      return random.Tensor(type, shape);
    };
    const bool transpose_a = random.Chance();
    const bool transpose_b = random.Chance();
    return {{matrices(sizes[0], sizes[1], transpose_a), matrices(sizes[1], sizes[2], transpose_b),
             transpose_a, transpose_b},
            {Plain(type, {})}};
  });

  // Each of two channels has a group, whose two taps lie two pixels apart.
  constexpr int kValid = 2;
  cases
      .Answer(General(kGroupedConv2d), "dilated",
              {Counting({1, 1, 4, 2}), F32({2, 1, 2, 1}, {1, 10, -1, 1}), F32({2}, {0, 100}),
               kValid, 1, 1, 2, 0, false, 2, 1},
              {F32({1, 1, 2, 2}, {51, 104, 73, 104})})
      .AlsoFloat16()
      .AlsoNchw();
}

void AddNormalizations(CaseList& cases) {
  const Value logits = F64(Deep(), {0, 2, 7, 5});
  AnswerInEachFloatType(cases, General(kSoftmax), "rank_5", {logits, 0.5},
                        {F64(Deep(), {kLow, kHigh, kHigh, kLow})});
  const double low = std::log(kLow);
  AnswerInEachFloatType(cases, General(kLogSoftmax), "rank_5", {logits, 0.5, -1},
                        {F64(Deep(), {low, low + 1, low + 1, low})});
  cases.Answer(General(kSoftmax), "empty", {Empty({2, 0}), 1.0}, {Empty({2, 0})});
  cases.Refusal(General(kSoftmax), "rank_0", {Scalar(1), 1.0}, {Scalar(1)},
                "a tensor of rank 0 has no axis");

  const OperationType l2 = General(kL2Normalization);
  const Value vectors = F64({3, 2}, {3, -4, 0.375, 0.5, 0, 0});
  AnswerInEachFloatType(cases, l2, "epsilon", {vectors, 1, 2.0},
                        {F64({3, 2}, {0.6, -0.8, 0.1875, 0.25, 0, 0})});
  cases.Answer(l2, "no_epsilon", {vectors}, {F64({3, 2}, {0.6, -0.8, 0.6, 0.8, 0, 0})});
  cases.Refusal(l2, "negative_epsilon", {vectors, 1, -1.0}, {vectors},
                "epsilon must be at least 0, got -1");

  // The first row has mean 4, variance 9 and mean square 25. The second has 0, 49 and 49.
  const Value x = F64({2, 2}, {1, 7, 7, -7});
  const Value gains = F64({2}, {2, -4});
  const Value biases = F64({2}, {1, 0.5});
  const Value none = Omitted(kTensorFloat64);
  const double step = 7 / std::sqrt(65.0);
  AnswerInEachFloatType(cases, built_in::kLayerNorm, "affine", {x, gains, biases, 16.0},
                        {F64({2, 2}, {-0.2, -1.9, 2 * step + 1, 4 * step + 0.5})});
  cases.Answer(built_in::kLayerNorm, "plain", {x, none, none, 0.0}, {F64({2, 2}, {-1, 1, 1, -1})});
  cases.Answer(built_in::kLayerNorm, "far_from_zero",
               {F32({2}, {4095, 4097}), Omitted(), F32({2}, {10}), 0.0}, {F32({2}, {9, 11})});
  AnswerInEachFloatType(cases, built_in::kRmsNorm, "gains", {x, gains, none, 0.0},
                        {F64({2, 2}, {0.4, -5.6, 2, 4})});
  cases.Answer(built_in::kRmsNorm, "epsilon", {F32({2}, {1, 7}), Omitted(), F32({2}, {1}), 75.0},
               {F32({2}, {1.1, 1.7})});
  for (const OperationType type : {built_in::kLayerNorm, built_in::kRmsNorm}) {
    cases.Answer(type, "empty", {Empty({0, 2}), F32({2}, {1}), Omitted(), 1.0}, {Empty({0, 2})});
    cases.Refusal(type, "short_gains", {x, F64({1}, {1}), none, 1.0}, {x},
                  "gains must have shape [2], got [1]");
    cases.Refusal(type, "nan_epsilon", {x, none, none, kNan}, {x}, "epsilon must be a number");
    cases.Generator(type, [](Random& random) -> Operands {
      const OperandType element = random.FloatType();
      const Value input = random.Tensor(element, RandomBroadcast(random, 4).first);
      const auto column_values = [&] {
        return random.Chance(0.8) ? random.Tensor(element, {input.dimensions.back()})
                                  : Omitted(element);
      };
      return {{input, column_values(), column_values(), 0.01}, {input}};
    });
  }
}

void AddAttention(CaseList& cases) {
  const OperationType type = built_in::kAttention;
  // With a scale of 0.5, the first query scores {0, 1} and the second {1, 1}.
  const Value queries = F64({2, 2}, {0, 2, 2, 2});
  const Value keys = F64({2, 2}, {1, 0, 0, 1});
  const Value values = F64({2, 3}, {1, 0, 4, 0, 1, 4});
  const Value none = Omitted(kTensorFloat64);
  const Value result = F64({2, 3}, {kLow, kHigh, 4, 0.5, 0.5, 4});
  AnswerInEachFloatType(cases, type, "unmasked", {queries, keys, values, none, 0.5}, {result});
  AnswerInEachFloatType(cases, type, "causal",
                        {queries, keys, values, F64({2, 2}, {0, -kInfinity, 1, 0}), 0.5},
                        {F64({2, 3}, {1, 0, 4, kHigh, kLow, 4})});
  cases.Answer(type, "mask_of_rank_0", {queries, keys, values, F64({}, {1000}).Exact(), 0.5},
               {result});
  cases.Answer(type, "mask_for_each_batch",
               {F32({2, 1, 1}, {0}), Counting({2, 2, 1}), Counting({2, 2, 1}),
                F32({2, 1, 2}, {0, -kInfinity, -kInfinity, 0}), 1.0},
               {F32({2, 1, 1}, {1, 4})});
  cases.Answer(
      type, "all_masked",
      {F32({2, 1}, {1}), F32({2, 1}, {1}), Counting({2, 1}), F32({2, 1}, {-kInfinity, 0}), 1.0},
      {F32({2, 1}, {kNan, 1.5})});
  cases.Answer(type, "all_masked_gives_zeros",
               {F32({2, 1}, {1}), F32({2, 1}, {1}), Counting({2, 1}), F32({2, 1}, {-kInfinity, 0}),
                1.0, true},
               {F32({2, 1}, {0, 1.5})});
  cases.Answer(type, "no_queries", {F64({0, 2}).Exact(), keys, values, none, 0.5},
               {F64({0, 3}).Exact()});
  cases.Refusal(type, "no_keys", {queries, F64({0, 2}).Exact(), F64({0, 3}).Exact(), none, 0.5},
                {result}, "keys must not be empty");
  cases.Refusal(type, "depths_differ", {queries, values, values, none, 0.5}, {result},
                "keys must have shape [2, 2], got [2, 3]");
  cases.Refusal(type, "mask_too_large", {queries, keys, values, F64({2, 2, 2}, {0}), 0.5}, {result},
                "mask must broadcast to [2, 2], got [2, 2, 2]");
  cases.Refusal(type, "no_scale", {queries, keys, values, none, 0.0}, {result},
                "scale must be finite and above 0");
  cases.Generator(type, [](Random& random) -> Operands {
    const OperandType element = random.FloatType();
    const Dimensions batches = random.Shape(2, 3);
    const Dimensions sizes = random.Shape(4, 21);  // Queries, keys, depth and the values' depth.
    const auto shape = [&](int rows, int columns) {
      return Dimensions{batches[0], batches[1], sizes[rows], sizes[columns]};
    };
    const Value mask = random.Chance() ? random.Tensor(element, random.BroadcastableTo(shape(0, 1)))
                                       : Omitted(element);
    return {{random.Tensor(element, shape(0, 2)), random.Tensor(element, shape(1, 2)),
             random.Tensor(element, shape(1, 3)), mask, 0.25},
            {Plain(element, {})}};
  });
}

void AddRotary(CaseList& cases) {
  const OperationType type = built_in::kRotary;
  // The first pair of each row stays, and the second turns by a right angle.
  AnswerInEachFloatType(cases, type, "quarter_turn",
                        {F64({2, 4}, Iota(8)), F64({4}, {1, 0, 1, 0}), F64({1, 4}, {0, 1, 0, 1})},
                        {F64({2, 4}, {1, -4, 3, 2, 5, -8, 7, 6})});
  cases.Answer(type, "angle_of_rank_0", {Counting({2}), Scalar(0.5), Scalar(2)},
               {F32({2}, {-3.5, 3})});
  cases.Answer(type, "empty", {Empty({0, 2}), Scalar(1), Scalar(0)}, {Empty({0, 2})});
  cases.Refusal(type, "odd", {Counting({3}), Scalar(1), Scalar(0)}, {F32({3})},
                "must have an even size, got 3");
  cases.Refusal(type, "sines_too_large", {Counting({2}), Scalar(1), Counting({2, 2})}, {F32({2})},
                "sines must broadcast to [2], got [2, 2]");
  cases.Generator(type, [](Random& random) -> Operands {
    const OperandType element = random.FloatType();
    Dimensions shape = RandomBroadcast(random, 4).first;
    shape.back() *= 2;
    const Dimensions angles = random.BroadcastableTo(shape);
    return {{random.Tensor(element, shape), random.Tensor(element, angles),
             random.Tensor(element, angles)},
            {Plain(element, {})}};
  });
}

}  // namespace

void AddGeneralLayerCases(CaseList& cases) {
  AddProducts(cases);
  AddNormalizations(cases);
  AddAttention(cases);
  AddRotary(cases);
}

}  // namespace nnhal::vts
