#include <cmath>

#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {
namespace {

constexpr int kSparseDeprecated = 1;
constexpr int kDense = 2;
constexpr int kSparse = 3;

void AddEmbeddingLookup(CaseList& cases) {
  const Value table = Counting({3, 1, 2});
  AnswerInEachType(cases, kEmbeddingLookup, "rows", {I32({4}, {2, 0, 2, 1}), table},
                   {F32({4, 1, 2}, {5, 6, 1, 2, 5, 6, 3, 4})});
  cases.Refusal(kEmbeddingLookup, "past_the_end", {I32({1}, {3}), table}, {F32({1, 1, 2})},
                "index 0 must be 0 to 2, got 3");
  cases.Refusal(kEmbeddingLookup, "negative", {I32({1}, {INT32_MIN}), table}, {F32({1, 1, 2})},
                "got -2147483648");
  cases.Generator(kEmbeddingLookup, [](Random& random) -> Operands {
    const Value values = RandomInput(random, kEmbeddingLookup, random.Shape(random.Int(2, 4), 7));
    return {{random.Tensor(kTensorInt32, random.Shape(1, 9), 0, values.dimensions[0] - 1), values},
            {values}};
  });
}

void AddHashtableLookup(CaseList& cases) {
  const Value lookups = I32({5}, {INT32_MAX, 8, INT32_MIN, -7, 7});
  const Value keys = I32({3}, {INT32_MIN, 7, INT32_MAX});
  const Value table = Counting({3, 2});
  const Values outputs = {F32({5, 2}, {5, 6, 0, 0, 1, 2, 0, 0, 3, 4}),
                          QU8({5}, 1, 0, {1, 0, 1, 0, 1})};
  cases.Answer(kHashtableLookup, "float", {lookups, keys, table}, outputs);
  cases.Answer(kHashtableLookup, "quantized", {lookups, keys, QU8({3, 1}, 2, 0, {10, 20, 255})},
               {QU8({5, 1}, 2, 0, {255, 0, 10, 0, 20}), outputs[1]});
  cases.Refusal(kHashtableLookup, "unsorted", {lookups, I32({3}, {1, 9, 4}), table}, outputs,
                "keys must ascend, got 4 after 9");
  cases.Refusal(kHashtableLookup, "too_few_keys", {lookups, I32({2}, {1, 9}), table}, outputs,
                "keys must have shape [3], got [2]");
  cases.Generator(kHashtableLookup, [](Random& random) -> Operands {
    // The specification does not say whether a miss gives the stored or the real 0.
    const Dimensions shape = random.Shape(random.Int(2, 3), 9);
    const Value values = random.Tensor(
        random.Pick({kTensorFloat32, kTensorInt32, kTensorQuant8Asymm}), shape, 0, 99);
    return {{random.Tensor(kTensorInt32, random.Shape(1, 12), -6, 2 * shape[0] - 4),
             I32({shape[0]}, Iota(shape[0], -4, 2)), values},
            {values, QU8({}, 1, 0)}};
  });
}

// The bits were worked out from the fingerprints that TensorFlow's tf.fingerprint gives.
void AddLshProjection(CaseList& cases) {
  const Value hash = F32({2, 3}, {0.5, -1.25, 3, 0.125, -7, 2.5}).Constant();
  const Value input = I32({3, 2}, {1, 2, -3, 4, 500, 6});
  const auto answer = [&](const char* name, const Values& inputs, const Numbers& numbers) {
    cases.Answer(kLshProjection, name, inputs, {I32({std::ssize(numbers)}, numbers)}).AlsoFloat16();
  };
  answer("dense", {hash, input, Omitted(), kDense}, {0, 1, 0, 0, 1, 1});
  answer("weighted", {hash, input, F32({3}, {0.5, -2, 1}), kDense}, {1, 0, 0, 1, 0, 0});
  answer("sparse", {hash, input, Omitted(), kSparse}, {0b0'010, 0b1'011});
  answer("sparse_deprecated", {hash, input, Omitted(), kSparseDeprecated}, {0b010, 0b011});
  answer("bytes", {hash, QU8({2, 3}, 1, 0, {7, 8, 9, 200, 0, 1}), Omitted(), kDense},
         {0, 1, 0, 0, 1, 0});
  // The seed -1.25 gives a 1 and the seed 0.5 a 0.
  answer("all_32_bits", {F32({1, 32}, {-1.25}), input, Omitted(), kSparse}, {-1});
  answer("index_in_sign_bit", {F32({2, 31}, {0.5}), input, Omitted(), kSparse}, {0, INT32_MIN});
  const auto refuse = [&](const char* name, const Values& inputs, const char* words) {
    cases.Refusal(kLshProjection, name, inputs, {I32({})}, words);
  };
  refuse("bad_type", {hash, input, Omitted(), 0}, "type must be 1 to 3, got 0");
  refuse("too_few_weights", {hash, input, F32({2}, {1}), kDense}, "shape [3], got [2]");
  refuse("too_many_bits", {F32({3, 31}, {1}), input, Omitted(), kSparse}, "[3, 31] needs 33");
  cases.Generator(kLshProjection, [](Random& random) -> Operands {
    const OperandType type = random.FloatType();
    const Value seeds = random.Tensor(type, random.Shape(2, 6), -9, 9);
    const Dimensions shape = random.Shape(random.Int(1, 3), 9);
    const Value rows = random.Tensor(
        random.Pick({kTensorFloat32, kTensorFloat16, kTensorInt32, kTensorQuant8Asymm}), shape, -99,
        99);
    return {{seeds, rows, random.Chance() ? random.Tensor(type, {shape[0]}) : Omitted(type),
             random.Int(kSparseDeprecated, kSparse)},
            {I32({})}};
  });
}

void AddRandomMultinomial(CaseList& cases) {
  // With 2,000 samples, the tolerance is more than six standard deviations.
  const auto sample = [&](const char* name, const Value& logits, const Dimensions& seeds) {
    cases
        .Answer(kRandomMultinomial, name, {logits, 2000, Ints(seeds)},
                {I32({logits.dimensions[0], 2000})})
        .AlsoFloat16()
        .Multinomial(0.07);
  };
  const Value logits = F32({2, 3}, {0, std::log(3), std::log(6), 1, -kInfinity, -1});
  sample("seeded", logits, {7, -3});
  sample("unseeded", logits, {0, 0});
  sample("huge_logits", F32({1, 3}, {60000, -60000, 60000}), {1, 2});
  cases.Refusal(kRandomMultinomial, "negative_count", {logits, -1, Ints({1, 2})}, {I32({})},
                "samples must be at least 1, got -1");
  cases.Refusal(kRandomMultinomial, "one_seed", {logits, 1, Ints({1})}, {I32({})},
                "seeds must have shape [2], got [1]");
  // Devices need not draw alike, so one class of each row is all but certain.
  cases.Generator(kRandomMultinomial, [](Random& random) -> Operands {
    const Dimensions shape = random.Shape(2, 9);
    Numbers numbers(ElementCount(shape), -30);
    for (int64_t row = 0; row < shape[0]; ++row) {
      numbers[row * shape[1] + random.Int(0, shape[1] - 1)] = 30;
    }
    return {{{OperandInfo{random.FloatType(), shape}, numbers},
             random.Int(1, 9),
             Ints(random.Shape(2, 99))},
            {I32({})}};
  });
}

}  // namespace

void AddLookupCases(CaseList& cases) {
  AddEmbeddingLookup(cases);
  AddHashtableLookup(cases);
  AddLshProjection(cases);
  AddRandomMultinomial(cases);
}

}  // namespace nnhal::vts
