#include <numbers>

#include "tests/vts/cases/families.h"
#include "tests/vts/cases/long_lists.h"
#include "tests/vts/cases/nnapi/boxes.h"

namespace nnhal::vts {
namespace {

Operands RandomRoi(Random& random, bool align) {
  const OperandType type = random.FloatOrQuant8Type();
  const bool nchw = random.Chance();
  const Dimensions shape = random.Shape(4, 7);
  const Value input = random.Tensor(type, shape);
  const int64_t count = random.Int(1, 5);
  const int64_t stride_y = random.Pick({1, 2, 4});
  const int64_t stride_x = random.Pick({1, 2, 4});
  const Numbers boxes =
      RandomBoxes(random, count, shape[nchw ? 3 : 2] * stride_x, shape[nchw ? 2 : 1] * stride_y);
  // Powers of two keep the edges of the bins exact in any precision.
  const Values inputs = {input,
                         Coordinates(type, {count, 4}, boxes),
                         RandomBatchIndices(random, count, shape[0]),
                         random.Pick({1, 2, 4}),
                         random.Pick({1, 2, 4}),
                         RealFor(type, stride_y),
                         RealFor(type, stride_x)};
  if (!align) return {Joined({inputs, {nchw}}), {input}};
  return {Joined({inputs, {random.Int(0, 3), random.Int(0, 3), nchw}}), {random.Tensor(type, {})}};
}

// Both take the image, the boxes, their batches, the output size and the strides, and then `rest`.
void AddRoiRefusals(CaseList& cases, OperationType type, const Values& rest) {
  const Values legal = Joined(
      {{F32({1, 4, 4, 1}, {1}), F32({1, 4}, {0, 0, 2, 2}), I32({1}, {0}), 1, 1, 1.0, 1.0}, rest});
  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(type, name, Replaced(legal, position, value), {F32({1, 1, 1, 1})}, words);
  };
  refuse("inverted_box", 1, F32({1, 4}, {3, 0, 2, 2}), "x1 <= x2");
  refuse("nan_box", 1, F32({1, 4}, {0, kNan, 2, 2}), "must be finite");
  refuse("huge_box", 1, F32({1, 4}, {0, 0, 2, 3e38}), "within the image of width 4");
  refuse("box_far_before", 1, F32({1, 4}, {-3e38, 0, 2, 2}), "within the image");
  refuse("short_box", 1, F32({1, 3}, {0}), "boxes must have shape [1, 4]");
  refuse("batch_too_high", 2, I32({1}, {1}), "batch index must be 0 to 0, got 1");
  refuse("negative_batch", 2, I32({1}, {-1}), "got -1");
  refuse("zero_height", 3, 0, "output_height must be at least 1, got 0");
  refuse("zero_stride", 5, 0.0, "stride_height must be finite and above 0, got 0");
  refuse("nan_stride", 6, kNan, "stride_width");
  refuse("tiny_stride", 6, 1e-38, "within the image");
}

// On a linear ramp, the mean of a bin's samples is the value at its center.
void AddRoiAlignCases(CaseList& cases) {
  cases
      .Answer(kRoiAlign, "bin_centers",
              {F32({2, 4, 4, 1}, Iota(32, 0)), F32({2, 4}, {0, 0, 4, 4, 2, 0, 6, 4}),
               I32({2}, {0, 1}), 2, 2, 2.0, 2.0, 2, 3, false},
              {F32({2, 2, 2, 1}, {2.5, 3.5, 6.5, 7.5, 19.5, 20.5, 23.5, 24.5})})
      .AlsoFloat16()
      .AlsoNchw();
  const Values quantized = {QU8({1, 4, 4, 1}, 0.5, 100, Iota(16, 100)),
                            QU16({1, 4}, 0.125, 0, {0, 0, 32, 16}),
                            I32({1}, {0}),
                            2,
                            2,
                            1.0,
                            2.0,
                            2,
                            2,
                            false};
  const Value requantized = QU8({1, 2, 2, 1}, 0.125, 3, {13, 17, 29, 33});
  cases.Answer(kRoiAlign, "quantized", quantized, {requantized}).AlsoSigned();
  cases.Refusal(kRoiAlign, "box_scale", Replaced(quantized, 1, QU16({1, 4}, 1, 0, {0})),
                {requantized}, "boxes must have scale 0.125");

  const auto one_bin = [](const Value& image, const Numbers& box, int samples) -> Values {
    return {image, F32({1, 4}, box), I32({1}, {0}), 1, 1, 1.0, 1.0, samples, samples, false};
  };
  // The samples lie at 0.5, 1.5 and 2.5, and the last is past the edge.
  cases
      .Answer(kRoiAlign, "adaptive_samples",
              one_bin(F32({1, 1, 3, 2}, {0, 1, 4, 1, 15, 7}), {0, 0, 3, 1}, 0),
              {F32({1, 1, 1, 2}, {(2 + 9.5 + 15) / 3, 4})})
      .AlsoNchw();
  const Value ramp = F32({1, 4, 4, 1}, Iota(16, 0));
  cases.Answer(kRoiAlign, "point_grows_to_a_pixel", one_bin(ramp, {1, 1, 1, 1}, 0),
               {F32({1, 1, 1, 1}, {7.5})});
  cases
      .Answer(kRoiAlign, "large_sum", one_bin(F32({1, 3, 3, 1}, {60000}), {0, 0, 3, 3}, 5),
              {F32({1, 1, 1, 1}, {60000})})
      .AlsoFloat16();
  for (const int samples : {-1, INT32_MAX}) {
    cases.Refusal(kRoiAlign, Text("samples_", samples), one_bin(ramp, {0, 0, 1, 1}, samples),
                  {F32({1, 1, 1, 1})}, Text("samples_height must be 0 to 1024, got ", samples));
  }
  AddRoiRefusals(cases, kRoiAlign, {0, 0, false});
  cases.Generator(kRoiAlign, [](Random& random) { return RandomRoi(random, /*align=*/true); });
}

void AddRoiPoolingCases(CaseList& cases) {
  // The bins of the first box overlap. The second box rounds to one column of two pixels.
  cases
      .Answer(kRoiPooling, "odd_sizes",
              {F32({2, 3, 5, 1}, Iota(30)), F32({2, 4}, {0, 0, 4, 2, 0.6, 0.4, 1.4, 0.6}),
               I32({2}, {0, 1}), 2, 2, 1.0, 1.0, false},
              {F32({2, 2, 2, 1}, {8, 10, 13, 15, 17, 17, 22, 22})})
      .AlsoFloat16()
      .AlsoNchw();
  const Values quantized = {QU8({1, 1, 2, 2}, 0.5, 200, {0, 255, 7, 1}),
                            QU16({1, 4}, 0.125, 0, {0, 0, 32, 0}),
                            I32({1}, {0}),
                            1,
                            3,
                            1.0,
                            2.0,
                            false};
  cases
      .Answer(kRoiPooling, "bin_past_the_edge", quantized,
              {QU8({1, 1, 3, 2}, 0.5, 200, {0, 255, 7, 1, 200, 200})})
      .AlsoSigned()
      .AlsoNchw();
  cases.Refusal(kRoiPooling, "requantizes", quantized, {QU8({1, 1, 3, 2}, 1, 200)},
                "the scale and zero point of input");
  AddRoiRefusals(cases, kRoiPooling, {false});
  cases.Generator(kRoiPooling, [](Random& random) { return RandomRoi(random, /*align=*/false); });
}

Operands RandomBoxTransform(Random& random) {
  const OperandType type = random.FloatOrQuant8Type();
  const int64_t count = random.Int(1, 7);
  const Value boxes = Coordinates(type, {count, 4}, RandomBoxes(random, count, 5, 7));
  return {{boxes, random.Tensor(type, {count, 4 * random.Int(1, 3)}),
           RandomBatchIndices(random, count, 3), Coordinates(type, {3, 2}, {7, 5, 9, 9, 3, 4})},
          {boxes}};
}

void AddBoxTransformCases(CaseList& cases) {
  constexpr OperationType kType = kAxisAlignedBboxTransform;
  constexpr double kLn2 = std::numbers::ln2;
  const Values inputs = {
      F32({2, 4}, {0, 0, 10, 10, 20, 20, 40, 60}),
      F32({2, 8}, {2, 1, 0, 0, 0, 0, 20, 20, 0.5, -0.25, 0, 0, 0, 0, kLn2, -kLn2}),
      I32({2}, {0, 2}), F32({3, 2}, {15, 25, 1, 1, 100, 100})};
  const Value output = F32({2, 8}, {20, 10, 25, 15, 0, 0, 25, 15, 30, 10, 50, 50, 10, 30, 50, 50});
  cases.Answer(kType, "moves_grows_and_clips", inputs, {output}).AlsoFloat16();
  cases
      .Answer(kType, "quantized",
              {QU16({1, 4}, 0.125, 0, {160, 160, 320, 480}),
               QU8({1, 4}, 0.25, 128, {130, 127, 128, 128}), I32({1}, {0}),
               QU16({1, 2}, 0.125, 0, {65535, 390})},
              {QU16({1, 4}, 0.125, 0, {240, 80, 390, 400})})
      .AlsoSigned();
  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(kType, name, Replaced(inputs, position, value), {output}, words);
  };
  refuse("inverted_box", 0, F32({2, 4}, {0, 0, 1, 1, 0, 5, 1, 4}), "got (0, 5) to (1, 4)");
  refuse("nan_delta", 1, F32({2, 8}, {kNan}), "must be finite");
  refuse("partial_deltas", 1, F32({2, 7}, {0}), "deltas must have shape [2, 8]");
  refuse("batch_too_high", 2, I32({2}, {0, 3}), "batch index must be 0 to 2, got 3");
  refuse("negative_image", 3, F32({3, 2}, {-1}), "image 0");
  cases.Generator(kType, RandomBoxTransform);
}

// Each heatmap is a paraboloid, with its peak nearer to one pixel than to any other.
Operands RandomKeypoints(Random& random) {
  const OperandType type = random.FloatOrQuant8Type();
  const int64_t count = random.Int(1, 3);
  const int64_t keypoints = random.Int(1, 5);
  const int64_t size = random.Int(2, 5);
  Value heatmaps = random.Tensor(type, {count, keypoints, size, size}, -8, 2);
  Numbers stored;
  for (int64_t map = 0; map < count * keypoints; ++map) {
    const double top = random.Real(0, 2);
    const Numbers peak = {static_cast<double>(random.Int(0, size - 1)), random.Real(-0.2, 0.2),
                          static_cast<double>(random.Int(0, size - 1)), random.Real(-0.2, 0.2)};
    for (const double dy : Iota(size, -peak[0] - peak[1])) {
      for (const double dx : Iota(size, -peak[2] - peak[3])) {
        const double real = top - dx * dx - dy * dy;
        stored.push_back(IsQuantized(type) ? real / heatmaps.scale + heatmaps.zero_point : real);
      }
    }
  }
  heatmaps.SetValues(stored);
  const Value boxes = Coordinates(type, {count, 4}, RandomBoxes(random, count, 9, 9));
  return {{heatmaps, boxes, true}, {random.Tensor(type, {}, -1, 3), boxes}};
}

void AddKeypointCases(CaseList& cases) {
  // A tilted paraboloid, which a quadratic fits exactly; a plain; and a slope up to a corner.
  Numbers heatmaps;
  for (const double y : Iota(3, 0)) {
    for (const double x : Iota(3, 0)) {
      const double dx = x - 1.25;
      const double dy = y - 0.75;
      heatmaps.insert(heatmaps.end(), {10 - dx * dx - 2 * dy * dy - dx * dy, 5, x + y});
    }
  }
  const Values inputs = {F32({1, 3, 3, 3}, heatmaps), F32({1, 4}, {0, 10, 12, 34}), false};
  const Values outputs = {F32({1, 3}, {10, 5, 4}), F32({1, 3, 2}, {7, 20, 2, 14, 10, 30})};
  cases.Answer(kHeatmapMaxKeypoint, "peaks", inputs, outputs).AlsoFloat16().AlsoNchw();
  cases
      .Answer(kHeatmapMaxKeypoint, "quantized",
              {QU8({2, 2, 2, 1}, 0.5, 100, {0, 0, 0, 108, 0, 255, 0, 0}),
               QU16({2, 4}, 0.125, 0, {0, 0, 32, 64, 8, 8, 40, 40}), false},
              {QU8({2, 1}, 0.25, 10, {26, 255}), QU16({2, 1, 2}, 0.125, 0, {24, 48, 32, 16})})
      .AlsoSigned();
  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(kHeatmapMaxKeypoint, name, Replaced(inputs, position, value), outputs, words);
  };
  refuse("oblong", 0, F32({1, 2, 3, 3}, {0}), "must be square and at least 2 by 2, got 2 by 3");
  refuse("one_pixel", 0, F32({1, 1, 1, 3}, {0}), "got 1 by 1");
  refuse("infinite_box", 1, F32({1, 4}, {0, 0, kInfinity, 1}), "must be finite");
  cases.Generator(kHeatmapMaxKeypoint, RandomKeypoints);
}

}  // namespace

void AddRegionCases(CaseList& cases) {
  AddRoiAlignCases(cases);
  AddRoiPoolingCases(cases);
  AddBoxTransformCases(cases);
  AddKeypointCases(cases);
}

}  // namespace nnhal::vts
