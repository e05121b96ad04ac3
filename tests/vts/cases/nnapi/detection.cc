#include <numbers>
#include <utility>

#include "tests/vts/cases/families.h"
#include "tests/vts/cases/long_lists.h"
#include "tests/vts/cases/nnapi/boxes.h"
#include "tests/vts/harness/graph_builder.h"

namespace nnhal::vts {
namespace {

constexpr int kHard = 0;
constexpr int kLinear = 1;
constexpr int kGaussian = 2;

// Random boxes have whole coordinates and unions of at most 17, so no IoU comes near this.
constexpr double kClearIou = 0.485;

// A threshold between two of the values of DistinctScores.
constexpr double kClearScore = 20.5 / 128;

// At most 128 different multiples of 1/128, which every type holds exactly.
Value DistinctScores(Random& random, OperandType type, const Dimensions& shape) {
  Numbers scores = IsQuantized(type) ? Iota(128, 0) : Iota(128, 0, 1.0 / 128);
  for (int64_t i = 1; i < 128; ++i) std::swap(scores[i], scores[random.Int(0, i)]);
  scores.resize(ElementCount(shape));
  return {OperandInfo{type, shape, IsQuantized(type) ? 1.0F / 128 : 0}, scores};
}

// Each moves a box by a whole multiple of its size, and keeps that size.
Numbers RandomShifts(Random& random, int64_t count) {
  Numbers deltas;
  for (int64_t i = 0; i < count; ++i) {
    deltas.insert(deltas.end(),
                  {random.Pick({-1.0, 0.0, 0.0, 1.0}), random.Pick({0.0, 1.0}), 0, 0});
  }
  return deltas;
}

Operands RandomBoxNms(Random& random) {
  const OperandType type = random.FloatOrQuant8Type();
  const int64_t regions = random.Int(1, 25);
  const int64_t classes = random.Int(2, 5);
  const Value scores = DistinctScores(random, type, {regions, classes});
  const Value boxes =
      Coordinates(type, {regions, classes * 4}, RandomBoxes(random, regions * classes, 4, 4));
  return {{scores, boxes, RandomBatchIndices(random, regions, 3), RealFor(type, kClearScore),
           random.Pick({-1, 1, 5}), kHard, RealFor(type, kClearIou), RealFor(type, 1),
           RealFor(type, kClearScore)},
          {scores, boxes, I32({}), I32({})}};
}

// With no box left, the operations after it get empty tensors.
TestCase NothingDetected() {
  GraphBuilder graph;
  const auto add = [&](const Values& values, std::vector<int32_t> operands = {}) {
    for (const Value& value : values) operands.push_back(graph.Add(value));
    return operands;
  };
  const int32_t boxes = graph.Temporary(F32({0, 4}));
  const int32_t batches = graph.Temporary(I32({0}));
  graph.Apply(
      kBoxWithNmsLimit,
      add({F32({1, 2}, {1, 0.25}), F32({1, 8}, {1}), I32({1}, {0}), 0.5, -1, kHard, 0.5, 1.0, 0.5}),
      {graph.Output(F32({0})), boxes, graph.Output(I32({0})), batches});
  const int32_t image = graph.Add(F32({1, 2, 2, 3}, {1}));
  graph.Apply(kRoiAlign, add({2, 1, 1.0, 1.0, 0, 0, false}, {image, boxes, batches}),
              {graph.Output(F32({0, 2, 1, 3}))});
  graph.Apply(kAxisAlignedBboxTransform, add({F32({1, 2}, {9})}, {boxes, boxes, batches}),
              {graph.Output(F32({0, 4}))});
  return {.name = "BOX_WITH_NMS_LIMIT/nothing_detected", .main = graph.graph()};
}

void AddBoxNmsCases(CaseList& cases) {
  enum { kBoxes = 1, kBatches, kScoreThreshold, kLimit, kKernel, kIou, kSigma };

  // The second box is half of the first, the third is apart, and the fourth scores too low.
  const Values overlapping = {F32({4, 2}, {1, 0.875, 1, 0.75, 1, 0.5, 1, 0.125}),
                              F32({4, 8}, {0, 0, 0, 0, 0, 0, 4, 4, 0, 0, 0, 0, 0, 0, 4, 2,  //
                                           0, 0, 0, 0, 7, 7, 9, 9, 0, 0, 0, 0, 5, 5, 6, 6}),
                              I32({4}, {0}),
                              0.25,
                              -1,
                              kHard,
                              0.4,
                              0.25,
                              0.1};
  const Values hard = {F32({2}, {0.875, 0.5}), F32({2, 4}, {0, 0, 4, 4, 7, 7, 9, 9}), I32({2}, {1}),
                       I32({2}, {0})};
  const auto soft = [](double lowered) -> Values {
    return {F32({3}, {0.875, 0.5, lowered}), F32({3, 4}, {0, 0, 4, 4, 7, 7, 9, 9, 0, 0, 4, 2}),
            I32({3}, {1}), I32({3}, {0})};
  };
  const Values gaussian = Replaced(overlapping, kKernel, kGaussian);
  cases.Answer(kBoxWithNmsLimit, "hard", overlapping, hard).AlsoFloat16();
  cases.Answer(kBoxWithNmsLimit, "linear", Replaced(overlapping, kKernel, kLinear), soft(0.375));
  cases.Answer(kBoxWithNmsLimit, "gaussian", gaussian, soft(0.75 / std::numbers::e)).AlsoFloat16();

  // No two boxes of a class overlap. The first image keeps its best two.
  cases
      .Answer(
          kBoxWithNmsLimit, "limit_for_each_image",
          {QU8({3, 3}, 0.01, 100, {255, 150, 190, 255, 160, 140, 255, 110, 175}),
           QU16({3, 12}, 0.125, 0, Iota(36)), I32({3}, {0, 0, 2}), 0.25, 2, kHard, 0.5, 1.0, 0.25},
          {QU8({3}, 0.01, 100, {160, 190, 175}),
           QU16({3, 4}, 0.125, 0, {17, 18, 19, 20, 9, 10, 11, 12, 33, 34, 35, 36}),
           I32({3}, {1, 2, 2}), I32({3}, {0, 0, 2})})
      .AlsoSigned();
  cases.Answer(kBoxWithNmsLimit, "only_background",
               {F32({1, 1}, {1}), F32({1, 4}, {0}), I32({1}, {0}), 0.5, -1, kHard, 0.5, 1.0, 0.5},
               {F32({0}), F32({0, 4}), I32({0}), I32({0})});
  cases.Add(NothingDetected()).AlsoFloat16();

  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(kBoxWithNmsLimit, name, Replaced(overlapping, position, value), hard, words);
  };
  refuse("inverted_box", kBoxes, F32({4, 8}, Iota(32, 32, -1)), "x1 <= x2");
  refuse("nan_box", kBoxes, F32({4, 8}, {kNan}), "must be finite");
  refuse("too_few_boxes", kBoxes, F32({4, 4}, {0}), "boxes must have shape [4, 8]");
  refuse("negative_batch", kBatches, I32({4}, {-2}), "got -2");
  refuse("nan_threshold", kScoreThreshold, kNan, "score_threshold must be a number");
  refuse("unknown_kernel", kKernel, 3, "nms_kernel must be 0 to 2, got 3");
  refuse("negative_iou", kIou, -1.0, "iou_threshold must be at least 0, got -1");
  cases.Refusal(kBoxWithNmsLimit, "zero_sigma", Replaced(gaussian, kSigma, 0.0), hard,
                "sigma must be finite and above 0, got 0");
  cases.Generator(kBoxWithNmsLimit, RandomBoxNms);
}

Operands RandomProposals(Random& random) {
  const OperandType type = random.FloatOrQuant8Type();
  Dimensions shape = random.Shape(4, 3);
  const int64_t anchors = shape[3];
  const Value scores = DistinctScores(random, type, shape);
  shape[3] *= 4;
  const Value deltas(OperandInfo{type, shape, IsQuantized(type) ? 1.0F : 0},
                     RandomShifts(random, scores.element_count()));
  const Value image_sizes = Coordinates(type, {shape[0], 2}, {4});
  return {{scores, deltas,
           Coordinates(type, {anchors, 4}, RandomBoxes(random, anchors, 3, 3), kTensorQuant16Symm),
           image_sizes, RealFor(type, 1), RealFor(type, 1), random.Pick({-1, 0, 9}),
           random.Pick({-1, 0, 3}), RealFor(type, kClearIou), RealFor(type, 0.5), false},
          {scores, image_sizes, I32({})}};
}

void AddProposalCases(CaseList& cases) {
  enum { kDeltas = 1, kAnchors, kImage, kStrideY, kStrideX, kBeforeNms, kAfterNms, kIou, kMinSize };

  // Two pixels with two anchors each, of which the second is half of the first. The image clips
  // those of the second pixel, and the last one moves down, clear of the other.
  const Values inputs = {F32({1, 1, 2, 2}, {0.5, 0.75, 0.875, 0.25}),
                         F32({1, 1, 2, 8}, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0}),
                         F32({2, 4}, {0, 0, 4, 4, 0, 0, 4, 2}),
                         F32({1, 2}, {10, 11}),
                         1.0,
                         8.0,
                         -1,
                         -1,
                         0.4,
                         1.0,
                         false};
  const auto chosen = [](const Numbers& scores, const Numbers& boxes) -> Values {
    const int64_t count = std::ssize(scores);
    return {F32({count}, scores), F32({count, 4}, boxes), I32({count}, {0})};
  };
  const Values all = chosen({0.875, 0.75, 0.25}, {8, 0, 11, 4, 0, 0, 4, 2, 8, 4, 11, 6});
  cases.Answer(kGenerateProposals, "unlimited", inputs, all).AlsoFloat16().AlsoNchw({0, kDeltas});
  cases.Answer(kGenerateProposals, "limit_before", Replaced(inputs, kBeforeNms, 3),
               chosen({0.875, 0.75}, {8, 0, 11, 4, 0, 0, 4, 2}));
  cases.Answer(kGenerateProposals, "limit_after", Replaced(inputs, kAfterNms, 1),
               chosen({0.875}, {8, 0, 11, 4}));
  cases.Answer(kGenerateProposals, "small_boxes_suppress_none", Replaced(inputs, kMinSize, 2.5),
               chosen({0.875, 0.5}, {8, 0, 11, 4, 0, 0, 4, 4}));
  cases.Answer(kGenerateProposals, "all_too_small", Replaced(inputs, kMinSize, 100.0),
               chosen({}, {}));
  cases
      .Answer(kGenerateProposals, "quantized",
              {QU8({2, 1, 1, 1}, 0.01, 100, {0, 255}),
               QU8({2, 1, 1, 4}, 0.25, 128, {128, 128, 128, 128, 130, 132, 128, 128}),
               QSymm16({1, 4}, 0.125, {-16, -16, 16, 16}), QU16({2, 2}, 0.125, 0, {80, 80, 40, 80}),
               1.0, 1.0, 0, 0, 0.5, 1.0, false},
              {QU8({2}, 0.01, 100, {0, 255}), QU16({2, 4}, 0.125, 0, {0, 0, 16, 16, 0, 16, 32, 40}),
               I32({2}, {0, 1})})
      .AlsoSigned();

  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(kGenerateProposals, name, Replaced(inputs, position, value), all, words);
  };
  refuse("nan_delta", kDeltas, F32({1, 1, 2, 8}, {kNan}), "must be finite");
  refuse("too_few_deltas", kDeltas, F32({1, 1, 2, 4}, {0}), "deltas must have shape [1, 1, 2, 8]");
  refuse("inverted_anchor", kAnchors, F32({2, 4}, {0, 0, 4, 4, 5, 0, 4, 2}), "anchor 1");
  refuse("nan_image", kImage, F32({1, 2}, {kNan}), "image 0");
  refuse("negative_stride", kStrideX, -8.0, "stride_width must be finite and above 0, got -8");
  refuse("negative_min_size", kMinSize, -1.0, "min_size must be at least 0, got -1");
  cases.Generator(kGenerateProposals, RandomProposals);
}

Operands RandomPostprocessing(Random& random) {
  const OperandType type = random.FloatType();
  const int64_t batches = random.Int(1, 3);
  const int64_t count = random.Int(1, 9);
  const Value scores = DistinctScores(random, type, {batches, count, random.Int(2, 4)});
  Numbers anchors;
  for (int64_t i = 0; i < count; ++i) {
    const Numbers box = RandomBoxes(random, 1, 3, 3);
    anchors.insert(anchors.end(), {(box[1] + box[3]) / 2, (box[0] + box[2]) / 2, box[3] - box[1],
                                   box[2] - box[0]});
  }
  const Value one = RealFor(type, 1);
  return {{scores, Coordinates(type, {batches, count, 4}, RandomShifts(random, batches * count)),
           Coordinates(type, {count, 4}, anchors), one, one, one, one, random.Chance(),
           random.Int(1, 7), 1, random.Int(1, 3), RealFor(type, kClearScore),
           RealFor(type, kClearIou), random.Chance()},
          {scores, scores, I32({}), I32({})}};
}

void AddPostprocessingCases(CaseList& cases) {
  constexpr OperationType kType = kDetectionPostprocessing;
  enum {
    kDeltas = 1,
    kAnchors,
    kScaleY,
    kRegular = 7,
    kLimit,
    kClasses,
    kPerClass,
    kBackground = 13
  };

  // The second anchor is half of the first. The third moves, and doubles its height.
  const Values regular = {
      F32({1, 3, 3}, {1, 0.875, 0.125, 1, 0.5, 0.75, 1, 0.375, 0.625}),
      F32({1, 3, 5}, {0, 0, 0, 0, 9, 0, 0, 0, 0, 9, 5, -10, 2 * std::numbers::ln2, 0, 9}),
      F32({3, 4}, {2, 2, 4, 4, 1, 2, 2, 4, 11, 21, 2, 2}),
      10.0,
      5.0,
      2.0,
      1.0,
      true,
      5,
      1,
      2,
      0.25,
      0.4,
      false};
  const Values each_class = {
      F32({1, 5}, {0.875, 0.75, 0.625, 0.375, 0}),
      F32({1, 5, 4}, {0, 0, 4, 4, 0, 0, 2, 4, 10, 16, 14, 18, 10, 16, 14, 18, 0, 0, 0, 0}),
      I32({1, 5}, {0, 1, 1, 0, 0}), I32({1}, {4})};
  cases.Answer(kType, "regular", regular, each_class).AlsoFloat16();
  cases.Answer(
      kType, "best_only", Replaced(regular, kLimit, 1),
      {F32({1, 1}, {0.875}), F32({1, 1, 4}, {0, 0, 4, 4}), I32({1, 1}, {0}), I32({1}, {1})});
  const Values fast =
      Replaced(Replaced(Replaced(regular, kRegular, false), kLimit, 3), kBackground, true);
  cases
      .Answer(
          kType, "fast", fast,
          {F32({1, 3}, {0.875, 0.625, 0}), F32({1, 3, 4}, {0, 0, 4, 4, 10, 16, 14, 18, 0, 0, 0, 0}),
           I32({1, 3}, {1, 2, 0}), I32({1}, {2})})
      .AlsoFloat16();
  cases.Answer(kType, "fast_with_two_classes", Replaced(fast, kClasses, 2),
               {F32({1, 3}, {0.875, 0.625, 0.375}),
                F32({1, 3, 4}, {0, 0, 4, 4, 10, 16, 14, 18, 10, 16, 14, 18}),
                I32({1, 3}, {1, 2, 1}), I32({1}, {3})});

  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(kType, name, Replaced(regular, position, value), each_class, words);
  };
  refuse("only_background", 0, F32({1, 3, 1}, {1}), "a class beside the background");
  refuse("short_deltas", kDeltas, F32({1, 3, 3}, {0}), "deltas must have shape [1, 3, 4]");
  refuse("huge_deltas", kDeltas, F32({1, 3, 4}, {3e38}), "must be finite");
  refuse("negative_size", kAnchors, F32({3, 4}, {-1}), "anchor 0");
  refuse("zero_scale", kScaleY, 0.0, "scale_y must be finite and above 0, got 0");
  refuse("no_detections", kLimit, 0, "max_detections must be 1 to");
  refuse("none_for_a_class", kPerClass, -1, "max_detections_per_class must be at least 1, got -1");
  cases.Generator(kType, RandomPostprocessing);
}

}  // namespace

void AddDetectionCases(CaseList& cases) {
  AddBoxNmsCases(cases);
  AddProposalCases(cases);
  AddPostprocessingCases(cases);
}

}  // namespace nnhal::vts
