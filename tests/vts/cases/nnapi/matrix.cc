#include <cstdint>

#include "tests/vts/cases/any_type.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/cases/numeric.h"

namespace nnhal::vts {
namespace {

void AddFullyConnected(CaseList& cases) {
  const Value input = F32({2, 3}, Iota(6));
  const Value weights = F32({2, 3}, {1, 0, -1, 0.5, 0.5, 0.5}).Constant();
  const Value bias = F32({2}, {1, -1}).Constant();
  cases.Answer(kFullyConnected, "float", {input, weights, bias, 0}, {F32({2, 2}, {-1, 2, -1, 6.5})})
      .AlsoFloat16();
  cases.Answer(kFullyConnected, "flattened_relu6", {F32({1, 3, 1, 2}, Iota(6)), weights, bias, 3},
               {F32({2, 2}, {0, 2, 0, 6})});
  cases.Answer(kFullyConnected, "large_partial_sum",
               {F16({1, 4}, {200}), F16({1, 4}, {200, 200, -200, -100}), F16({1}, {0}), 0},
               {F16({1, 1}, {20000})});
  AnswerWithEmptyInputs(cases, kFullyConnected, {F32({0, 3}), weights, bias, 0}, {F32({0, 2})});

  // (1, 4) times (1, 2), (-25, -25) and (38.75, 38.75), plus 1.
  const Value quantized_input = QU8({1, 2}, 0.5, 128, {130, 136});
  const Value quantized_weights = QU8({3, 2}, 0.25, 100, {104, 108, 0, 0, 255, 255}).Constant();
  cases
      .Answer(kFullyConnected, "quantized",
              {quantized_input, quantized_weights, Bias({3}, 0.125, {8}), 0},
              {QU8({1, 3}, 0.5, 10, {30, 0, 255})})
      .AlsoSigned();
  // Pairs of these products overflow 16 bits.
  cases
      .Answer(kFullyConnected, "quantized_extremes",
              {QU8({1, 64}, 1, 0, {255}), QU8({1, 64}, 1, 128, {0}), Bias({1}, 1, {0}), 0},
              {QU8({1, 1}, 32640, 200, {136})})
      .AlsoSigned();

  const auto refuse = [&](const char* name, const Values& inputs, const char* words) {
    cases.Refusal(kFullyConnected, name, inputs, {F32({2, 2})}, words);
  };
  refuse("ragged_input", {F32({2, 2}, {1}), weights, bias, 0}, "rows of 3, got shape [2, 2]");
  refuse("rank_1", {F32({6}, {1}), weights, bias, 0}, "must have rank 2 to 4");
  refuse("short_bias", {input, weights, F32({1}, {1}), 0}, "bias must have shape [2], got [1]");
  refuse("bad_activation", {input, weights, bias, 4}, "activation must be 0 to 3, got 4");
  cases.Refusal(kFullyConnected, "bias_scale",
                {quantized_input, quantized_weights, Bias({3}, 1, {8}), 0}, {QU8({1, 3}, 0.5, 10)},
                "bias must have scale 0.125, got 1");
}

void AddBatchMatmul(CaseList& cases) {
  const Value a = F32({2, 3}, Iota(6));
  const Value b = F32({3, 2}, {1, 0, 0, 1, 2, -1});
  const Value a_transposed = F32({3, 2}, {1, 4, 2, 5, 3, 6});
  const Value b_transposed = F32({2, 3}, {1, 0, 2, 0, 1, -1});
  const Value product = F32({2, 2}, {7, -1, 16, -1});
  cases.Answer(kBatchMatmul, "plain", {a, b, false, false}, {product}).AlsoFloat16();
  cases.Answer(kBatchMatmul, "transpose_a", {a_transposed, b, true, false}, {product});
  cases.Answer(kBatchMatmul, "transpose_b", {a, b_transposed, false, true}, {product});
  cases.Answer(kBatchMatmul, "transpose_both", {a_transposed, b_transposed, true, true}, {product});
  const Value omitted = Omitted(kBool);
  cases.Answer(kBatchMatmul, "omitted_flags", {a, b, omitted, omitted}, {product});
  cases.Answer(kBatchMatmul, "batches",
               {F32({2, 2, 1, 2}, Iota(8)), F32({2, 2, 2, 1}, Iota(8)), false, false},
               {F32({2, 2, 1, 1}, {5, 25, 61, 113})});
  cases.Answer(kBatchMatmul, "large_partial_sum",
               {F16({1, 3}, {200}), F16({3, 1}, {200, 200, -300}), false, false},
               {F16({1, 1}, {20000})});
  // (2^31 - 1)^2 is 1 modulo 2^32.
  cases.Answer(kBatchMatmul, "int32_wraps",
               {I32({1, 2}, {INT32_MAX, -3}), I32({2, 1}, {INT32_MAX, 5}), false, false},
               {I32({1, 1}, {-14})});
  cases.Answer(
      kBatchMatmul, "quantized",
      {QS8({1, 2}, 0.5, -10, {-8, -2}), QS8({2, 2}, 0.25, 4, {8, 127, 12, 127}), false, false},
      {QS8({1, 2}, 0.5, 3, {21, 127})});

  cases.Refusal(kBatchMatmul, "depths_differ", {a, b, true, false}, {F32({3, 2})},
                "cannot multiply matrices of shapes [3, 2] and [3, 2]");
  cases.Refusal(kBatchMatmul, "batches_differ",
                {F32({2, 1, 1}, {1}), F32({3, 1, 1}, {1}), false, false}, {F32({2, 1, 1})},
                "same batch dimensions, got shapes [2, 1, 1] and [3, 1, 1]");
}

Operands RandomFullyConnected(Random& random) {
  const OperandType type = random.FloatOrQuant8Type();
  const int64_t depth = random.Int(1, 70);
  const int64_t units = random.Int(1, 37);
  Dimensions shape = random.Shape(random.Int(1, 3), 3);
  shape.push_back(depth);
  const Value input = random.Tensor(type, shape);
  const Value weights = random.Tensor(type, {units, depth});
  return {{input, weights, random.BiasFor(input, weights, units), random.Int(0, 3)},
          {random.Tensor(type, {}, -6, 6)}};
}

Operands RandomBatchMatmul(Random& random) {
  const OperandType type = RandomType(random, kBatchMatmul);
  const Dimensions batches = random.Shape(random.Int(0, 2), 3);
  const int64_t depth = random.Int(1, 35);
  const double limit = type == kTensorInt32 ? 1000 : 1;
  const auto matrices = [&](bool depth_first) {
    Dimensions shape = batches;
    shape.push_back(random.Int(1, 19));
    shape.insert(shape.end() - (depth_first ? 1 : 0), depth);
    return random.Tensor(type, shape, -limit, limit);
  };
  const bool transpose_a = random.Chance();
  const bool transpose_b = random.Chance();
  return {{matrices(transpose_a), matrices(!transpose_b), transpose_a, transpose_b},
          {random.Tensor(type, {}, -4, 4)}};
}

}  // namespace

void AddMatrixCases(CaseList& cases) {
  AddFullyConnected(cases);
  AddBatchMatmul(cases);
  cases.Generator(kFullyConnected, RandomFullyConnected, 48);
  cases.Generator(kBatchMatmul, RandomBatchMatmul);
}

}  // namespace nnhal::vts
