#include <numbers>

#include "tests/vts/cases/any_type.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/cases/numeric.h"

namespace nnhal::vts {
namespace {

using std::numbers::e;

// The large inputs are where approximations leave their range, and where exp overflows.
void AddFloatCases(CaseList& cases) {
  const Numbers x = {-10000, -100, -14, -1, 0, 1, 14, 100, 10000};
  const double tail = 8.3152803e-7;  // 1 / (1 + e^14)
  const double tanh_1 = (e * e - 1) / (e * e + 1);
  AddFloatAnswers(cases, kRelu, x, {0, 0, 0, 0, 0, 1, 14, 100, 10000});
  AddFloatAnswers(cases, kRelu1, x, {-1, -1, -1, -1, 0, 1, 1, 1, 1});
  AddFloatAnswers(cases, kRelu6, x, {0, 0, 0, 0, 0, 1, 6, 6, 6});
  AddFloatAnswers(cases, kLogistic, x, {0, 0, tail, 1 / (1 + e), 0.5, e / (1 + e), 1 - tail, 1, 1});
  AddFloatAnswers(cases, kTanh, x, {-1, -1, -1, -tanh_1, 0, tanh_1, 1, 1, 1});
  AddFloatAnswers(cases, kHardSwish, x, {0, 0, 0, -1.0 / 3, 0, 2.0 / 3, 14, 100, 10000});
  cases
      .Answer(kElu, "float", {F32({9}, x), 2.0},
              {F32({9}, {-2, -2, 2 * tail - 2, 2 / e - 2, 0, 1, 14, 100, 10000})})
      .AlsoFloat16();
  cases.Answer(kElu, "zero_alpha", {F32({2}, {-1, 10000}), 0.0}, {F32({2}, {0, 10000})});
  cases
      .Answer(kPrelu, "float", {F32({9}, x), F32({1}, {0.5})},
              {F32({9}, {-5000, -50, -7, -0.5, 0, 1, 14, 100, 10000})})
      .AlsoFloat16();
  cases.Answer(kPrelu, "both_broadcast", {F32({2, 1}, {-2, 4}), F32({3}, {0, 3, -1})},
               {F32({2, 3}, {0, -6, 2, 4, 4, 4})});
  AnswerWithEmptyInputs(cases, kElu, {F32({2, 0}), 1.0}, {F32({2, 0})});
  AnswerWithEmptyInputs(cases, kHardSwish, {F32({0, 2})}, {F32({0, 2})});
}

void AddQuantizedCases(CaseList& cases) {
  const Value x = QU8({5}, 0.125, 128, {0, 120, 128, 144, 255});  // -16, -1, 0, 2, 15.875
  const struct {
    OperationType type;
    Value output;
  } answers[] = {
      {kRelu, QU8({5}, 0.125, 128, {128, 128, 128, 144, 255})},
      {kRelu1, QU8({5}, 0.125, 128, {120, 120, 128, 136, 136})},
      {kRelu6, QU8({5}, 0.125, 128, {128, 128, 128, 144, 176})},
      {kLogistic, QU8({5}, 1.0F / 256, 0, {0, 69, 128, 225, 255})},
      {kTanh, QU8({5}, 1.0F / 128, 128, {0, 31, 128, 251, 255})},
      {kHardSwish, QU8({5}, 1.0F / 30, 20, {20, 10, 20, 70, 255})},
  };
  for (const auto& [type, output] : answers) {
    cases.Answer(type, "quantized", {x}, {output}).AlsoSigned();
    if (type == kHardSwish) continue;
    cases.Refusal(type, "wrong_scale", {x}, {QU8({5}, 1, output.zero_point)}, "zero point")
        .AlsoSigned();
    cases.Refusal(type, "rank_5", {F32({1, 1, 1, 1, 1}, {1})}, {F32({1, 1, 1, 1, 1})},
                  "must have rank 1 to 4");
  }
  cases
      .Answer(kPrelu, "quantized", {x, QU8({1}, 0.25, 7, {9})},
              {QU8({5}, 0.0625, 150, {22, 142, 150, 182, 255})})
      .AlsoSigned();
}

Operands RandomActivation(Random& random, OperationType operation) {
  const OperandType type = RandomType(random, operation);
  const auto [shape, alpha_shape] = RandomBroadcast(random, 4);
  const Value input = random.Tensor(type, shape, -8, 8);
  switch (operation) {
    case kLogistic:
      return {{input}, {FixedEncoding(type, 1.0F / 256, 0)}};
    case kTanh:
      return {{input}, {FixedEncoding(type, 1.0F / 128, 128)}};
    case kHardSwish:
      return {{input}, {random.Tensor(type, {}, -1, 8)}};
    case kElu:
      return {{input, ScalarFor(type, random.Real(0, 2))}, {input}};
    case kPrelu:
      return {{input, random.Tensor(type, alpha_shape)}, {random.Tensor(type, {}, -8, 8)}};
    default:
      return {{input}, {input}};
  }
}

}  // namespace

void AddActivationCases(CaseList& cases) {
  AddFloatCases(cases);
  AddQuantizedCases(cases);
  const Value three = F32({3}, {1});
  cases.Refusal(kPrelu, "no_broadcast", {three, F32({2}, {1})}, {F32({3})}, "do not broadcast");
  cases.Refusal(kElu, "half_alpha", {three, Half(1)}, {F32({3})}, "(alpha): must be FLOAT32");
  cases.Refusal(kHardSwish, "wrong_output_shape", {three}, {F32({2})}, "its shape is [3]");
  for (const OperationType type :
       {kRelu, kRelu1, kRelu6, kLogistic, kTanh, kHardSwish, kElu, kPrelu}) {
    cases.Generator(type, [type](Random& random) { return RandomActivation(random, type); }, 16);
  }
}

}  // namespace nnhal::vts
