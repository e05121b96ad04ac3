#include "hal/operations/specialized/detection.h"

#include <algorithm>
#include <cmath>

#include "hal/limits.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/general/real_parameters.h"
#include "hal/operations/specialized/regions.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// T is the scores, U the coordinates, V the real scalars and W the anchors. Android's test vectors
// differ from the specification here: the scalars are FLOAT16 beside float16 tensors, and quantized
// image sizes are unsigned.
TypeTable ScoreAndBoxTypes() {
  return {{kF32, kF32, kFloat32, kF32},
          {kF16, kF16, kFloat16, kF16},
          {kQU8, kTensorQuant16Asymm, kFloat32, kTensorQuant16Symm},
          {kQS8, kTensorQuant16Asymm, kFloat32, kTensorQuant16Symm}};
}

constexpr Port kChosenScores = Data("chosen_scores").Rank(1).KeepsQuantization();
constexpr Port kChosenBoxes = Data("chosen_boxes", kU).Rank(2);
constexpr Port kChosenBatches = Data("chosen_batch_indices", kI32).Rank(1);

absl::Status CheckCandidateCount(std::string_view what, int64_t count) {
  if (count <= kMaxCandidateBoxes) return absl::OkStatus();
  return InvalidArgument(count, " ", what, " are above the limit of ", kMaxCandidateBoxes);
}

// Each output has a row for each chosen box: its coordinates, or one value.
void SetMostRows(Resolver& resolver, int64_t rows) {
  for (size_t i = 0; i < resolver.outputs().size(); ++i) {
    const bool holds_boxes = resolver.outputs()[i].port->name == kChosenBoxes.name;
    resolver.SetOutputShape(i, holds_boxes ? Dimensions{rows, kBoxSize} : Dimensions{rows});
  }
}

// Every box that is chosen is compared with all that remain.
double NmsWork(int64_t candidates, int64_t most_chosen) {
  return static_cast<double>(candidates) * static_cast<double>(std::min(candidates, most_chosen));
}

template <typename Parameters>
const Parameters& Resolved(const Resolver& resolver) {
  return *std::any_cast<Parameters>(&resolver.resolution().parameters);
}

absl::Status ResolveBoxNms(Resolver& resolver) {
  const Dimensions& scores = resolver.Shape("scores");
  BoxNmsParameters nms = {.regions = scores[0], .classes = scores[1]};
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("boxes", {nms.regions, nms.classes * kBoxSize}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("batch_indices", {nms.regions}));
  if (nms.classes == 0) return InvalidArgument("scores has no classes: ", ShapeText(scores));
  NNHAL_RETURN_IF_ERROR(CheckCandidateCount("boxes", ElementCount(scores)));

  if (resolver.Int("max_detections") >= 0) nms.max_detections = resolver.Int("max_detections");
  NNHAL_ASSIGN_OR_RETURN(const int64_t kernel, resolver.IntIn("nms_kernel", 0, 2));
  nms.kernel = static_cast<NmsKernel>(kernel);
  if (nms.kernel == NmsKernel::kGaussian) {
    NNHAL_ASSIGN_OR_RETURN(nms.sigma, PositiveReal(resolver, "sigma"));
  } else {
    NNHAL_ASSIGN_OR_RETURN(nms.iou_threshold, Threshold(resolver, "iou_threshold", 0));
  }
  NNHAL_ASSIGN_OR_RETURN(nms.score_threshold, Threshold(resolver, "score_threshold"));
  NNHAL_ASSIGN_OR_RETURN(nms.nms_score_threshold, Threshold(resolver, "nms_score_threshold"));
  SetMostRows(resolver, nms.regions * (nms.classes - 1));
  resolver.SetParameters(nms);
  return absl::OkStatus();
}

double BoxNmsWork(const Resolver& resolver) {
  const auto& nms = Resolved<BoxNmsParameters>(resolver);
  return static_cast<double>(nms.classes) * NmsWork(nms.regions, nms.max_detections);
}

int64_t AnchorsPerImage(const ImageShape& scores) {
  return scores.height * scores.width * scores.channels;
}

absl::Status ResolveProposals(Resolver& resolver) {
  const ImageShape scores = ImageShape::Of(resolver.Shape("scores"), resolver.ReadLayout());
  ProposalParameters proposals = {.scores = scores, .deltas = scores};
  proposals.deltas.channels *= kBoxSize;
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("deltas", proposals.deltas.dimensions()));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("anchors", {scores.channels, kBoxSize}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("image_sizes", {scores.batches, 2}));
  NNHAL_RETURN_IF_ERROR(CheckCandidateCount("anchors in an image", AnchorsPerImage(scores)));

  const auto limit = [&](std::string_view name) {
    return resolver.Int(name) > 0 ? resolver.Int(name) : kUnlimited;
  };
  proposals.max_before_nms = limit("max_before_nms");
  proposals.max_after_nms = limit("max_after_nms");
  NNHAL_ASSIGN_OR_RETURN(proposals.stride_height, PositiveReal(resolver, "stride_height"));
  NNHAL_ASSIGN_OR_RETURN(proposals.stride_width, PositiveReal(resolver, "stride_width"));
  NNHAL_ASSIGN_OR_RETURN(proposals.iou_threshold, Threshold(resolver, "iou_threshold", 0));
  NNHAL_ASSIGN_OR_RETURN(proposals.min_size, Threshold(resolver, "min_size", 0));
  SetMostRows(resolver,
              scores.batches * std::min({AnchorsPerImage(scores), proposals.max_before_nms,
                                         proposals.max_after_nms}));
  resolver.SetParameters(proposals);
  return absl::OkStatus();
}

double ProposalWork(const Resolver& resolver) {
  const auto& proposals = Resolved<ProposalParameters>(resolver);
  const int64_t anchors = AnchorsPerImage(proposals.scores);
  return static_cast<double>(proposals.scores.batches) *
         (static_cast<double>(anchors * kBoxSize) +
          NmsWork(std::min(anchors, proposals.max_before_nms), proposals.max_after_nms));
}

absl::Status ResolvePostprocessing(Resolver& resolver) {
  const Dimensions& scores = resolver.Shape("scores");
  PostprocessingParameters post = {
      .batches = scores[0],
      .anchors = scores[1],
      .classes = scores[2],
      .delta_size = std::max(resolver.Shape("deltas")[2], kBoxSize),
      .use_regular_nms = resolver.Bool("use_regular_nms"),
      .first_label = resolver.Bool("labels_include_background") ? 1 : 0};
  NNHAL_RETURN_IF_ERROR(
      resolver.ExpectShape("deltas", {post.batches, post.anchors, post.delta_size}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("anchors", {post.anchors, kBoxSize}));
  if (post.classes < 2) {
    return InvalidArgument("scores needs a class beside the background, got ", ShapeText(scores));
  }
  NNHAL_RETURN_IF_ERROR(CheckCandidateCount("anchors", post.anchors));
  NNHAL_RETURN_IF_ERROR(CheckCandidateCount("classes", post.classes));

  NNHAL_ASSIGN_OR_RETURN(post.scale_y, PositiveReal(resolver, "scale_y"));
  NNHAL_ASSIGN_OR_RETURN(post.scale_x, PositiveReal(resolver, "scale_x"));
  NNHAL_ASSIGN_OR_RETURN(post.scale_height, PositiveReal(resolver, "scale_height"));
  NNHAL_ASSIGN_OR_RETURN(post.scale_width, PositiveReal(resolver, "scale_width"));
  NNHAL_ASSIGN_OR_RETURN(post.max_detections,
                         resolver.IntIn("max_detections", 1, kMaxCandidateBoxes));
  if (post.use_regular_nms) {
    NNHAL_ASSIGN_OR_RETURN(post.max_detections_per_class,
                           resolver.Positive("max_detections_per_class"));
  } else {
    NNHAL_ASSIGN_OR_RETURN(post.max_classes_per_detection,
                           resolver.Positive("max_classes_per_detection"));
  }
  NNHAL_ASSIGN_OR_RETURN(post.score_threshold, Threshold(resolver, "score_threshold"));
  NNHAL_ASSIGN_OR_RETURN(post.iou_threshold, Threshold(resolver, "iou_threshold", 0));

  using Output = PostprocessingParameters::Output;
  resolver.SetOutputShape(Output::kChosenScores, {post.batches, post.max_detections});
  resolver.SetOutputShape(Output::kChosenBoxes, {post.batches, post.max_detections, kBoxSize});
  resolver.SetOutputShape(Output::kChosenClasses, {post.batches, post.max_detections});
  resolver.SetOutputShape(Output::kCounts, {post.batches});
  resolver.SetParameters(post);
  return absl::OkStatus();
}

double PostprocessingWork(const Resolver& resolver) {
  const auto& post = Resolved<PostprocessingParameters>(resolver);
  const auto classes = static_cast<double>(post.classes);
  const double choosing = post.use_regular_nms
                              ? classes * NmsWork(post.anchors, post.max_detections_per_class)
                              : NmsWork(post.anchors, post.max_detections);
  const auto copying = static_cast<double>(post.anchors * post.classes + post.max_detections);
  return static_cast<double>(post.batches) * (choosing + copying);
}

absl::Status ResolveSuppression(Resolver& resolver) {
  const int64_t boxes = resolver.Shape("scores")[0];
  if (boxes > kMaxSuppressedBoxes) {
    return InvalidArgument(boxes, " boxes are above the limit of ", kMaxSuppressedBoxes);
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("boxes", {boxes, 4}));
  for (const char* name : {"most", "iou_threshold", "score_threshold", "sigma"}) {
    NNHAL_RETURN_IF_ERROR(resolver.ExpectOneElement(name));
  }
  NNHAL_ASSIGN_OR_RETURN(const int64_t most, resolver.IntIn("most", 0, INT32_MAX));
  const SuppressionParameters parameters = {
      resolver.Real("iou_threshold"), resolver.Real("score_threshold"), resolver.Real("sigma")};
  if (!std::isfinite(parameters.sigma) || parameters.sigma < 0) {
    return InvalidArgument("sigma must be finite and at least 0, got ", parameters.sigma);
  }
  resolver.SetOutputShape(SuppressionParameters::kChosenIndices, {most});
  resolver.SetOutputShape(SuppressionParameters::kChosenScores, {most});
  resolver.SetOutputShape(
      SuppressionParameters::kCount,
      resolver.Output(SuppressionParameters::kCount).is_exact ? Dimensions{} : Dimensions{1});
  resolver.SetParameters(parameters);
  return absl::OkStatus();
}

// Each chosen box meets all others.
double SuppressionWork(const Resolver& resolver) {
  const auto boxes = static_cast<double>(resolver.Shape("scores")[0]);
  return boxes * (1 + std::min(boxes, resolver.Real("most"))) + resolver.Real("most");
}

}  // namespace

OperationFamily DetectionOperations() {
  return {
      {.type = OperationType::kBoxWithNmsLimit,
       .name = "BOX_WITH_NMS_LIMIT",
       .op = Op::kBoxWithNmsLimit,
       .types = ScoreAndBoxTypes(),
       .signatures =
           {{{Data("scores").Rank(2), Data("boxes", kU).Rank(2),
              Data("batch_indices", kI32).Rank(1), Parameter("score_threshold", kV),
              Parameter("max_detections"), Parameter("nms_kernel"), Parameter("iou_threshold", kV),
              Parameter("sigma", kV), Parameter("nms_score_threshold", kV)},
             {kChosenScores, kChosenBoxes, Data("chosen_classes", kI32).Rank(1), kChosenBatches}}},
       .check = CheckCoordinateQuantization,
       .resolve = ResolveBoxNms,
       .work = BoxNmsWork,
       .counts_rows = true},
      {.type = OperationType::kGenerateProposals,
       .name = "GENERATE_PROPOSALS",
       .op = Op::kGenerateProposals,
       .types = ScoreAndBoxTypes(),
       .signatures = {{{Data("scores").Rank(4), Data("deltas").Rank(4), Data("anchors", kW).Rank(2),
                        Data("image_sizes", kU).Rank(2), Parameter("stride_height", kV),
                        Parameter("stride_width", kV), Parameter("max_before_nms"),
                        Parameter("max_after_nms"), Parameter("iou_threshold", kV),
                        Parameter("min_size", kV), kLayout},
                       {kChosenScores, kChosenBoxes, kChosenBatches}}},
       .check = CheckCoordinateQuantization,
       .resolve = ResolveProposals,
       .work = ProposalWork,
       .counts_rows = true},
      {.type = OperationType::kDetectionPostprocessing,
       .name = "DETECTION_POSTPROCESSING",
       .op = Op::kDetectionPostprocessing,
       .types = FloatsWithScalar(),
       .signatures =
           {{{Data("scores").Rank(3), Data("deltas").Rank(3), Data("anchors").Rank(2),
              Parameter("scale_y", kU), Parameter("scale_x", kU), Parameter("scale_height", kU),
              Parameter("scale_width", kU), Parameter("use_regular_nms", kBool),
              Parameter("max_detections"), Parameter("max_classes_per_detection"),
              Parameter("max_detections_per_class"), Parameter("score_threshold", kU),
              Parameter("iou_threshold", kU), Parameter("labels_include_background", kBool)},
             {Data("chosen_scores").Rank(2), Data("chosen_boxes").Rank(3),
              Data("chosen_classes", kI32).Rank(2), Data("counts", kI32).Rank(1)}}},
       .resolve = ResolvePostprocessing,
       .work = PostprocessingWork},
      {.type = built_in::kNonMaxSuppression,
       .name = "NON_MAX_SUPPRESSION",
       .op = Op::kNonMaxSuppression,
       .types = Floats(),
       .signatures =
           {{{Data("boxes").Rank(2), Data("scores").Rank(1), Parameter("most", kI32).Rank(0, 1),
              Parameter("iou_threshold", kT).Rank(0, 1),
              Parameter("score_threshold", kT).Rank(0, 1), Parameter("sigma", kT).Rank(0, 1)},
             {Data("chosen_indices", kI32).Rank(1), Data("chosen_scores").Rank(1),
              Data("count", kI32).Rank(0, 1)}}},
       .resolve = ResolveSuppression,
       .work = SuppressionWork},
  };
}

}  // namespace nnhal
