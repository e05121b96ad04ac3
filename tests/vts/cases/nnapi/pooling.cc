#include <cstdint>
#include <numbers>

#include "hal/operations/general/layout.h"
#include "tests/vts/cases/any_type.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/cases/numeric.h"

namespace nnhal::vts {
namespace {

constexpr int kSame = 1;
constexpr int kValid = 2;

// After the input come the padding, the strides and the window's size, each with the width first.
void AddAverageAndMax(CaseList& cases) {
  const Value image = F32({1, 3, 3, 1}, Iota(9, -1, -1));  // Negative, so that padding would win.
  const struct {
    const char* name;
    Values inputs;
    Dimensions shape;
    Numbers average;
    Numbers max;
  } answers[] = {
      {"valid",
       {image, kValid, 1, 1, 2, 2, 0, false},
       {1, 2, 2, 1},
       {-3, -4, -6, -7},
       {-1, -2, -4, -5}},
      {"same",
       {image, kSame, 2, 2, 2, 2, 0, false},
       {1, 2, 2, 1},
       {-3, -4.5, -7.5, -9},
       {-1, -3, -7, -9}},
      {"uneven",
       {image, 1, 0, 0, 1, 2, 3, 2, 1, 0, false},
       {1, 2, 2, 1},
       {-1, -2.5, 0, 0},
       {-1, -2, 0, 0}},
      {"huge_window",
       {image, kSame, 3, 3, INT32_MAX, INT32_MAX, 0, false},
       {1, 1, 1, 1},
       {-5},
       {-1}},
      {"batches_and_channels_relu6",
       {F32({2, 1, 2, 3}, Iota(12, -3)), kValid, 1, 1, 2, 1, 3, false},
       {2, 1, 1, 3},
       {0, 0, 0.5, 4.5, 5.5, 6},
       {0, 1, 2, 6, 6, 6}},
      {"large_sum",
       {F32({1, 7, 7, 1}, {60000}), kValid, 1, 1, 7, 7, 0, false},
       {1, 1, 1, 1},
       {60000},
       {60000}},
  };
  for (const auto& [name, inputs, shape, average, max] : answers) {
    cases.Answer(kAveragePool2d, name, inputs, {F32(shape, average)}).AlsoFloat16().AlsoNchw();
    cases.Answer(kMaxPool2d, name, inputs, {F32(shape, max)}).AlsoFloat16().AlsoNchw();
  }
  const Values quantized = {QU8({1, 1, 3, 1}, 0.5, 100, {20, 40, 255}), kSame, 1, 1, 2, 1, 0};
  cases
      .Answer(kAveragePool2d, "quantized", quantized, {QU8({1, 1, 3, 1}, 0.5, 100, {30, 148, 255})})
      .AlsoSigned();
  cases.Answer(kMaxPool2d, "quantized", quantized, {QU8({1, 1, 3, 1}, 0.5, 100, {40, 255, 255})})
      .AlsoSigned();
  for (const OperationType type : {kAveragePool2d, kMaxPool2d}) {
    cases.Refusal(type, "other_scale", quantized, {QU8({1, 1, 3, 1}, 1, 100)},
                  "must have the scale and zero point of input");
  }
}

void AddL2(CaseList& cases) {
  cases
      .Answer(kL2Pool2d, "same",
              {F32({1, 1, 3, 2}, {1, 0, -7, 2, 17, -2}), kSame, 1, 1, 2, 1, 0, false},
              {F32({1, 1, 3, 2}, {5, std::numbers::sqrt2, 13, 2, 17, 2})})
      .AlsoFloat16()
      .AlsoNchw();
  cases
      .Answer(kL2Pool2d, "large_squares",
              {F32({1, 2, 1, 1}, {1000, 7000}), 0, 0, 0, 0, 1, 1, 1, 2, 0},
              {F32({1, 1, 1, 1}, {5000})})
      .AlsoFloat16();
}

void AddRefusals(CaseList& cases, OperationType type) {
  const Value image = F32({1, 2, 2, 1}, {1});
  const auto refuse = [&](const char* name, const Values& inputs, const char* words) {
    cases.Refusal(type, name, inputs, {F32({1, 1, 1, 1})}, words);
  };
  refuse("zero_stride", {image, kValid, 1, 0, 2, 2, 0}, "stride_height must be at least 1, got 0");
  refuse("zero_window", {image, kValid, 1, 1, 0, 2, 0}, "filter_width must be at least 1, got 0");
  refuse("window_past_input", {image, kValid, 1, 1, 2, 3, 0}, "height of 3 is above");
  refuse("bad_scheme", {image, 3, 1, 1, 2, 2, 0}, "padding_scheme must be 0 to 2, got 3");
  refuse("bad_activation", {image, kValid, 1, 1, 2, 2, -1}, "activation must be 0 to 3, got -1");
  refuse("negative_padding", {image, -1, 1, 0, 0, 1, 1, 2, 2, 0},
         "pad_left must be at least 0, got -1");
}

Operands RandomPooling(Random& random, OperationType operation) {
  const OperandType type = RandomType(random, operation);
  const int64_t width = random.Int(1, 4);
  const int64_t height = random.Int(1, 4);
  const ImageShape image = {random.Int(1, 2), random.Int(height, 9), random.Int(width, 9),
                            random.Int(1, 19), random.Chance(0.25) ? Layout::kNchw : Layout::kNhwc};
  Values inputs = {random.Tensor(type, image.dimensions(), -8, 8)};
  if (random.Chance()) {
    inputs.emplace_back(random.Pick({kSame, kValid}));
  } else {
    for (const int64_t size : {width, width, height, height}) {
      inputs.emplace_back(random.Int(0, size - 1));
    }
  }
  inputs.insert(inputs.end(), {random.Int(1, 3), random.Int(1, 3), width, height, random.Int(0, 3),
                               image.layout == Layout::kNchw});
  return {inputs, {inputs[0]}};
}

}  // namespace

void AddPoolingCases(CaseList& cases) {
  AddAverageAndMax(cases);
  AddL2(cases);
  for (const OperationType type : {kAveragePool2d, kMaxPool2d, kL2Pool2d}) {
    AddRefusals(cases, type);
    AnswerWithEmptyInputs(cases, type, {F32({0, 2, 2, 3}), kValid, 1, 1, 2, 2, 0},
                          {F32({0, 1, 1, 3})});
    cases.Generator(type, [type](Random& random) { return RandomPooling(random, type); });
  }
}

}  // namespace nnhal::vts
