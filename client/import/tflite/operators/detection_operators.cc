#include <algorithm>
#include <array>
#include <cmath>

#include "client/import/common/margins.h"
#include "client/import/tflite/operators/named_options.h"
#include "client/import/tflite/operators/operators.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// The boxes, classes, scores and count, in the order of the node's outputs.
using Detections = std::array<OperandId, 4>;

// One row for each detection. `scores` has a first class, the background, which NNAPI skips.
Detections DetectOneClassEach(NodeLowering& node, const NamedOptions& options, OperandId scores) {
  constexpr int32_t kDefaultPerClass = 100;
  const std::vector<OperandId> results = node.ApplyMany(
      kDetectionPostprocessing,
      {scores, node.RealInput(0), node.RealInput(2), options.Real(node, "y_scale"),
       options.Real(node, "x_scale"), options.Real(node, "h_scale"), options.Real(node, "w_scale"),
       options.Int(node, "use_regular_nms", 0) != 0, options.Int(node, "max_detections"),
       /*max_classes_per_detection=*/1, options.Int(node, "detections_per_class", kDefaultPerClass),
       options.Real(node, "nms_score_threshold"), options.Real(node, "nms_iou_threshold"),
       /*labels_include_background=*/false},
      {Float32Tensor({}), Float32Tensor({}), Int32Tensor({}), Int32Tensor({})});
  return {results[1], results[2], results[0], results[3]};
}

// The corners of each anchor, which is a center and a size, once its deltas have moved it.
OperandId DecodeBoxes(NodeLowering& node, const NamedOptions& options) {
  const auto deltas = [&](int64_t first, const char* y_scale, const char* x_scale) {
    const OperandId pairs = node.Reshape(node.Slice(node.RealInput(0), 2, first, 2), {-1, 2});
    return node.Binary(kDiv, pairs,
                       node.Constant(Float32Tensor({2}),
                                     {options.Real(node, y_scale), options.Real(node, x_scale)}));
  };
  const OperandId anchors = node.RealInput(2);
  const OperandId sizes = node.Slice(anchors, 1, 2, 2);
  const OperandId shifts = node.Binary(kMul, deltas(0, "y_scale", "x_scale"), sizes);
  const OperandId centers = node.Binary(kAdd, shifts, node.Slice(anchors, 1, 0, 2));
  const OperandId growth = node.Apply(kExp, {deltas(2, "h_scale", "w_scale")});
  const OperandId halves =
      node.Binary(kMul, growth, node.Binary(kMul, sizes, node.Scalar(sizes, 0.5)));
  return node.Concatenate({node.Binary(kSub, centers, halves), node.Binary(kAdd, centers, halves)},
                          1, Float32Tensor({}));
}

// Each box that is chosen gets `rows` rows, for its best classes whatever their scores. NNAPI's
// operation would rank the rows of all boxes together. `scores` is [anchors, classes].
Detections DetectSeveralClassesEach(NodeLowering& node, const NamedOptions& options,
                                    OperandId scores, int32_t classes, int32_t rows) {
  const int64_t most = options.Int(node, "max_detections");
  // LiteRT keeps a score or an overlap that equals its threshold, and NON_MAX_SUPPRESSION does not.
  const auto just_past = [&](const char* name, float direction) {
    const auto threshold = static_cast<float>(options.Real(node, name));
    return node.Constant(Float32Tensor({1}), {std::nextafter(threshold, direction)});
  };
  const OperandId boxes = DecodeBoxes(node, options);
  const OperandId best =
      node.Apply(kReduceMax, {scores, node.Vector({1}), false}, Float32Tensor({0}));
  const std::vector<OperandId> chosen = node.ApplyMany(
      built_in::kNonMaxSuppression,
      {boxes, best, node.Vector({most}), just_past("nms_iou_threshold", INFINITY),
       just_past("nms_score_threshold", -INFINITY), node.Constant(Float32Tensor({1}), {0})},
      {Int32Tensor({most}), Float32Tensor({most}), Int32Tensor({1})});

  // Of equal scores, TOPK_V2 takes the last first, and LiteRT the first.
  const int32_t listed = std::min(rows, classes);
  const OperandId backwards =
      node.Apply(kReverse, {node.Gather(scores, 0, chosen[0]), node.Vector({1})});
  const std::vector<OperandId> top = node.ApplyMany(
      kTopkV2, {backwards, listed}, {Float32Tensor({most, listed}), Int32Tensor({most, listed})});
  const OperandId labels = node.Binary(kSub, node.Vector({classes - 1}), top[1]);

  const OperandId is_used =
      node.Reshape(node.Binary(kLess, node.Iota(most), chosen[2]), {most, 1, 1});
  const auto lay_out = [&](OperandId x, int64_t given, int64_t width, const Sizes& shape) {
    const OperandId zero = node.Scalar(x, 0);
    x = node.Select(is_used, node.Reshape(x, {most, given, width}), zero);
    x = node.BroadcastTo(x, {most, listed, width});
    return node.Reshape(importer::AddMargins(node, x, zero, {{}, {.after = rows - listed}}), shape);
  };
  const int64_t total = most * rows;
  return {lay_out(node.Gather(boxes, 0, chosen[0]), 1, 4, {1, total, 4}),
          lay_out(labels, listed, 1, {1, total}), lay_out(top[0], listed, 1, {1, total}),
          chosen[2]};
}

// The inputs are the deltas, the scores and the anchors. All four outputs are float32.
absl::Status Postprocess(NodeLowering& node) {
  constexpr DetectionRole kRoles[] = {DetectionRole::kBoxes, DetectionRole::kClasses,
                                      DetectionRole::kScores, DetectionRole::kCount};
  NNHAL_ASSIGN_OR_RETURN(const auto options, NamedOptions::Read(node.source().custom_options));
  const int32_t rows = std::max(options.Int(node, "max_classes_per_detection"), 1);
  const int32_t classes = options.Int(node, "num_classes");
  const int64_t columns = int64_t{classes} + 1;
  const Sizes shape = node.InputShape(1);
  if (shape.size() != 3 || classes < 1 ||
      (shape[2].known() && !shape[2].Is(classes) && !shape[2].Is(columns))) {
    return InvalidArgument("the scores must be [batches, anchors, ", classes, " or ", columns,
                           "], got ", ShapeText(Declared(shape).dimensions));
  }
  OperandId scores = node.RealInput(1);
  const Size lacking = node.Combine(kSub, columns, shape[2]);
  if (rows > 1 && options.Int(node, "use_regular_nms", 0) == 0) {
    if (shape[0].value.value_or(1) != 1) return Unsupported("several classes need a batch of 1");
    scores = node.Slice(scores, 2, node.Combine(kSub, 1, lacking), classes);
    const Detections found = DetectSeveralClassesEach(
        node, options, node.Reshape(scores, {shape[1], classes}), classes, rows);
    for (size_t i = 0; i < found.size(); ++i) {
      NNHAL_RETURN_IF_ERROR(node.YieldNumber(found[i], i));
      // The count is that of the boxes, and not of the rows.
      if (kRoles[i] != DetectionRole::kCount) node.MarkDetection(i, kRoles[i], classes);
    }
    return absl::OkStatus();
  }
  if (!lacking.Is(0)) {
    scores = node.Apply(kPad, {scores, node.Reshape(node.Vector({0, 0, 0, 0, lacking, 0}), {3, 2})},
                        Float32Tensor({0, 0, columns}));
  }
  Detections found = DetectOneClassEach(node, options, scores);
  const int64_t unused = int64_t{options.Int(node, "max_detections")} * (rows - 1);
  for (size_t i = 0; i < found.size(); ++i) {
    if (unused > 0 && kRoles[i] != DetectionRole::kCount) {
      found[i] =
          importer::AddMargins(node, found[i], node.Scalar(found[i], 0), {{}, {.after = unused}});
    }
    NNHAL_RETURN_IF_ERROR(node.YieldNumber(found[i], i));
    node.MarkDetection(i, kRoles[i], classes);
  }
  return absl::OkStatus();
}

// Only the fifth version has a sigma, and gives the scores.
absl::Status Suppress(NodeLowering& node) {
  const bool is_soft = node.output_count() == 3;
  Emitter::Inputs inputs;
  for (size_t i = 0; i < node.input_count(); ++i) inputs.emplace_back(node.ParameterInput(i));
  if (!is_soft) inputs.emplace_back(node.Constant(node.Info(node.Input(1)).WithShape({1}), {0}));
  const std::vector<OperandId> results = node.ApplyMany(
      built_in::kNonMaxSuppression, inputs,
      {Int32Tensor({0}), node.Info(node.Input(1)).WithShape({0}), Shaped(Int32Tensor({}), {})});
  NNHAL_RETURN_IF_ERROR(node.Yield(results[0]));
  if (is_soft) NNHAL_RETURN_IF_ERROR(node.Yield(results[1], 1));
  return node.Yield(results[2], node.output_count() - 1);
}

constexpr OperatorRule kRules[] = {
    {"NON_MAX_SUPPRESSION_V4", built_in::kNonMaxSuppression, Suppress, 5, 0, 2},
    {"NON_MAX_SUPPRESSION_V5", built_in::kNonMaxSuppression, Suppress, 6, 0, 3},
    {"TFLite_Detection_PostProcess", kDetectionPostprocessing, Postprocess, 3, 0, 4},
};

}  // namespace

std::span<const OperatorRule> DetectionOperators() { return kRules; }

}  // namespace nnhal::tflite
