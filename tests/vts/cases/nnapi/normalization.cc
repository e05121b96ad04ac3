#include <cmath>
#include <cstdint>
#include <numbers>

#include "tests/vts/cases/any_type.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/cases/numeric.h"

namespace nnhal::vts {
namespace {

using std::numbers::ln2;

void AddSoftmax(CaseList& cases) {
  const struct {
    const char* name;
    Value logits;
    double beta;
    int axis;
    Numbers probabilities;
  } answers[] = {
      {"rows",
       F32({2, 3}, {0, 0, ln2, 5, 5, 5}),
       1,
       -1,
       {0.25, 0.25, 0.5, 1.0 / 3, 1.0 / 3, 1.0 / 3}},
      {"middle_axis", F32({1, 2, 2}, {0, 3, ln2, 3}), 2, 1, {0.2, 0.5, 0.8, 0.5}},
      {"large_logits", F32({2, 2}, {10000, -10000, 10000, -10000}), 1, -2, {0.5, 0.5, 0.5, 0.5}},
  };
  for (const auto& [name, logits, beta, axis, probabilities] : answers) {
    Numbers logarithms = probabilities;
    for (double& number : logarithms) number = std::log(number);
    cases.Answer(kSoftmax, name, {logits, beta, axis}, {F32(logits.dimensions, probabilities)})
        .AlsoFloat16();
    cases.Answer(kLogSoftmax, name, {logits, beta, axis}, {F32(logits.dimensions, logarithms)})
        .AlsoFloat16();
  }
  const Value far_apart = F32({2}, {-10000, 10000});
  cases.Answer(kSoftmax, "far_apart", {far_apart, 1.0}, {F32({2}, {0, 1})}).AlsoFloat16();
  cases.Answer(kLogSoftmax, "far_apart", {far_apart, 1.0, 0}, {F32({2}, {-20000, 0})})
      .AlsoFloat16();
  const Value quantized = QU8({2, 2}, ln2, 7, {10, 12, 0, 255});
  cases
      .Answer(kSoftmax, "quantized", {quantized, 1.0},
              {QU8({2, 2}, 1.0F / 256, 0, {51, 205, 0, 255})})
      .AlsoSigned();
  AnswerWithEmptyInputs(cases, kSoftmax, {F32({0, 3}), 1.0}, {F32({0, 3})});

  cases.Refusal(kSoftmax, "wrong_scale", {quantized, 1.0}, {QU8({2, 2}, 1, 0)}, "must have scale")
      .AlsoSigned();
  for (const OperationType type : {kSoftmax, kLogSoftmax}) {
    cases.Refusal(type, "bad_axis", {far_apart, 1.0, 1}, {F32({2})}, "axis must be -1 to 0, got 1");
    for (const double beta : {0.0, -1.0, kInfinity, kNan}) {
      cases.Refusal(type, Text("beta_", beta), {far_apart, beta, 0}, {F32({2})},
                    Text("beta must be finite and above 0, got ", beta));
    }
  }
}

void AddL2Normalization(CaseList& cases) {
  const Value input = F32({3, 2}, {3, -4, 0, 0, 4000, 3000});
  cases.Answer(kL2Normalization, "rows", {input}, {F32({3, 2}, {0.6, -0.8, 0, 0, 0.8, 0.6})})
      .AlsoFloat16();
  cases.Answer(kL2Normalization, "columns", {F32({2, 2}, {3, 0, 4, -2}), 0},
               {F32({2, 2}, {0.6, 0, 0.8, -1})});
  const Value quantized = QU8({3, 2}, 0.5, 100, {130, 60, 100, 100, 100, 101});
  cases
      .Answer(kL2Normalization, "quantized", {quantized, -1},
              {QU8({3, 2}, 1.0F / 128, 128, {205, 26, 128, 128, 128, 255})})
      .AlsoSigned();
  cases.Refusal(kL2Normalization, "bad_axis", {input, -3}, {F32({3, 2})},
                "axis must be -2 to 1, got -3");
  cases.Refusal(kL2Normalization, "wrong_zero_point", {quantized}, {QU8({3, 2}, 1.0F / 128, 0)},
                "and zero point 128");
}

// After the input come the radius, the bias, alpha, beta and the axis.
void AddLocalResponse(CaseList& cases) {
  constexpr OperationType kType = kLocalResponseNormalization;
  const Value input = F32({1, 3}, {1, -2, 3});
  const auto answer = [&](const char* name, const Values& inputs, const Numbers& outputs) {
    cases.Answer(kType, name, inputs, {F32(inputs[0].dimensions, outputs)}).AlsoFloat16();
  };
  answer("edges", {input, 1, 2.0, 0.5, 1.0}, {1 / 4.5, -2.0 / 9, 3 / 8.5});
  answer("zero_radius", {input, 0, 1.0, 1.0, 2.0}, {0.25, -0.08, 0.03});
  answer("huge_radius", {input, INT32_MAX, 2.0, 1.0, 0.5}, {0.25, -0.5, 0.75});
  answer("zero_bias", {input, 0, 0.0, 1.0, 0.5}, {1, -1, 1});
  answer("first_axis", {input, 1, 1.0, 1.0, 1.0, 0}, {0.5, -0.4, 0.3});
  answer("large_squares", {F32({2}, {3000, 4000}), 1, 1.0, 1.0, 0.5}, {0.6, 0.8});
  cases.Refusal(kType, "negative_radius", {input, -1, 1.0, 1.0, 1.0}, {F32({1, 3})},
                "radius must be at least 0, got -1");
  cases.Refusal(kType, "bad_axis", {input, 1, 1.0, 1.0, 1.0, 2}, {F32({1, 3})},
                "axis must be -2 to 1, got 2");
}

// After the input come gamma, beta and epsilon.
void AddInstanceNormalization(CaseList& cases) {
  // The channels' variances are 16 and 0 in the first image, and 0 and 16 in the second.
  cases
      .Answer(kInstanceNormalization, "two_images",
              {F32({2, 2, 1, 2}, {1, 7, 9, 7, -3, 1008, -3, 1000}), 10.0, 1.0, 9.0, false},
              {F32({2, 2, 1, 2}, {-7, 1, 9, 1, 1, 9, 1, -7})})
      .AlsoFloat16()
      .AlsoNchw();
  cases
      .Answer(kInstanceNormalization, "large_squares",
              {F32({1, 2, 2, 1}, {40000, 40000, 20000, 20000}), 1.0, 0.0, 1.0, false},
              {F32({1, 2, 2, 1}, {1, 1, -1, -1})})
      .AlsoFloat16();
  cases.Refusal(kInstanceNormalization, "rank_3", {F32({1, 2, 2}, {1}), 1.0, 0.0, 1.0, false},
                {F32({1, 2, 2})}, "must have rank 4");
}

Operands RandomNormalization(Random& random, OperationType operation) {
  const OperandType type = RandomType(random, operation);
  const int64_t rank = operation == kInstanceNormalization ? 4 : random.Int(1, 4);
  Dimensions shape = random.Shape(rank, 4);
  shape.back() = random.Int(1, 37);
  const Value input = random.Tensor(type, shape, -4, 4);
  const int64_t axis = random.Chance() ? -1 : random.Int(-rank, rank - 1);
  const auto scalar = [&] { return ScalarFor(type, random.Real(0.25, 2)); };
  switch (operation) {
    case kL2Normalization:
      return {{input, axis}, {FixedEncoding(type, 1.0F / 128, 128)}};
    case kLocalResponseNormalization:
      return {{input, random.Int(0, 5), scalar(), scalar(), scalar(), axis}, {input}};
    case kInstanceNormalization:
      return {{input, scalar(), scalar(), scalar(), random.Chance()}, {input}};
    default:
      return {{input, scalar(), axis}, {FixedEncoding(type, 1.0F / 256, 0)}};
  }
}

}  // namespace

void AddNormalizationCases(CaseList& cases) {
  AddSoftmax(cases);
  AddL2Normalization(cases);
  AddLocalResponse(cases);
  AddInstanceNormalization(cases);
  for (const OperationType type : {kSoftmax, kLogSoftmax, kL2Normalization,
                                   kLocalResponseNormalization, kInstanceNormalization}) {
    cases.Generator(type, [type](Random& random) { return RandomNormalization(random, type); });
  }
}

}  // namespace nnhal::vts
