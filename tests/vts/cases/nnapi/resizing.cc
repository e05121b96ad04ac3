#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {
namespace {

// The output has a power of two of steps along each axis, so that every position is exact and no
// rounding decides which pixel is nearest.
Operands RandomResize(Random& random, OperationType type) {
  const bool nchw = random.Chance();
  const bool corners = random.Chance(0.3);
  const auto size = [&] { return (1 << random.Int(0, 4)) + (corners ? 1 : 0); };
  const Dimensions shape = {random.Int(1, 2), random.Int(1, 9), random.Int(1, 9), random.Int(1, 7)};
  const Value input = type == kResizeBilinear
                          ? random.Tensor(random.FloatOrQuant8Type(), InLayout(shape, nchw))
                          : RandomInput(random, type, InLayout(shape, nchw));
  return {{input, size(), size(), nchw, corners, !corners && random.Chance()}, {input}};
}

void AddBilinear(CaseList& cases) {
  const Value square = F32({1, 2, 2, 1}, {0, 8, 16, 40});
  AnswerInEachType(cases, kResizeBilinear, "first_pixel", {square, 4, 2, false},
                   {F32({1, 2, 4, 1}, {0, 4, 8, 8, 16, 28, 40, 40})});
  cases.Answer(kResizeBilinear, "corners", {square, 3, 3, false, true},
               {F32({1, 3, 3, 1}, {0, 4, 8, 8, 16, 24, 16, 28, 40})});
  cases.Answer(kResizeBilinear, "corners_to_one", {square, 1, 1, false, true, false},
               {F32({1, 1, 1, 1}, {0})});
  cases.Answer(kResizeBilinear, "half_pixel", {square, 4, 1, false, false, true},
               {F32({1, 1, 4, 1}, {8, 12, 20, 24})});
  // The width becomes 2, so the step is 1.5 rather than the inverse of the scale.
  cases
      .Answer(kResizeBilinear, "by_scale", {Counting({1, 1, 3, 1}), 0.75, 2.0},
              {F32({1, 2, 2, 1}, {1, 2.5, 1, 2.5})})
      .AlsoFloat16();
  cases
      .Answer(kResizeBilinear, "batch_and_channels",
              {Counting({2, 2, 1, 3}), 1, 1, false, false, true},
              {F32({2, 1, 1, 3}, {2.5, 3.5, 4.5, 8.5, 9.5, 10.5})})
      .AlsoNchw();
  cases.Answer(kResizeBilinear, "float16_extremes", {F16({1, 1, 2, 1}, {-65504, 65504}), 4, 1},
               {F16({1, 1, 4, 1}, {-65504, 0, 65504, 65504})});
}

void AddNearestNeighbor(CaseList& cases) {
  const Value row = Counting({1, 1, 3, 1});
  const auto answer = [&](const char* name, bool corners, bool half_pixel, const Numbers& numbers) {
    const int64_t width = std::ssize(numbers);
    cases.Answer(kResizeNearestNeighbor, name, {row, width, 1, false, corners, half_pixel},
                 {F32({1, 1, width, 1}, numbers)});
  };
  answer("first_pixel", false, false, {1, 1, 2, 3});  // At 0, 0.75, 1.5 and 2.25.
  answer("half_pixel", false, true, {1, 2, 2, 3});    // At 0.375, 1.125, 1.875 and 2.625.
  answer("corners", true, false, {1, 2, 2, 3, 3});    // At 0, 0.5, 1, 1.5 and 2, rounded.
  answer("smaller", false, true, {1, 3});
  AnswerInEachType(cases, kResizeNearestNeighbor, "batch_and_channels",
                   {Counting({2, 2, 1, 2}), 2, 1, false},
                   {F32({2, 1, 2, 2}, {1, 2, 1, 2, 5, 6, 5, 6})});
  cases
      .Answer(kResizeNearestNeighbor, "by_scale", {row, 0.75, 2.5, false},
              {F32({1, 2, 2, 1}, {1, 2, 1, 2})})
      .AlsoFloat16();
}

}  // namespace

void AddResizingCases(CaseList& cases) {
  AddBilinear(cases);
  AddNearestNeighbor(cases);
  for (const OperationType type : {kResizeBilinear, kResizeNearestNeighbor}) {
    AnswerWithEmptyInputs(cases, type, {F32({0, 2, 2, 1}), 3, 4, false}, {F32({0, 4, 3, 1})});
    const auto refuse = [&](const char* name, const Value& width, const Value& height,
                            const char* words, bool both_alignments = false) {
      cases.Refusal(type, name,
                    {Counting({1, 2, 2, 1}), width, height, false, true, both_alignments},
                    {F32({})}, words);
    };
    refuse("zero_width", 0, 2, "width must be at least 1, got 0");
    refuse("negative_height", 2, -1, "height must be at least 1, got -1");
    refuse("overflow", INT32_MAX, INT32_MAX, "above the limit");
    refuse("tiny_scale", 0.25, 1.0, "width_scale must scale 2 to a size of 1 to");
    refuse("huge_scale", 1.0, 1e30, "got 1e+30");
    refuse("nan_scale", 1.0, kNan, "got nan");
    refuse("both_alignments", 2, 2, "cannot both be true", true);
    cases.Generator(type, [type](Random& random) { return RandomResize(random, type); });
  }
}

}  // namespace nnhal::vts
