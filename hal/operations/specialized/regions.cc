#include "hal/operations/specialized/regions.h"

#include <algorithm>

#include "hal/limits.h"
#include "hal/operations/families.h"
#include "hal/operations/general/real_parameters.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// T is the image, U the coordinates and V the real scalars. The specification names FLOAT32 for
// those throughout, but Android's test vectors use FLOAT16 beside float16 tensors.
TypeTable ImageAndBoxTypes() {
  return {{kF32, kF32, kFloat32},
          {kF16, kF16, kFloat16},
          {kQU8, kTensorQuant16Asymm, kFloat32},
          {kQS8, kTensorQuant16Asymm, kFloat32}};
}

constexpr Port kBoxes = Data("boxes", kU).Rank(2);
constexpr Port kBatchIndices = Data("batch_indices", kI32).Rank(1);

Signature RoiSignature(std::initializer_list<Port> rest, const Port& output) {
  Signature signature = {
      {Data("input").Rank(4), kBoxes, kBatchIndices, Parameter("output_height"),
       Parameter("output_width"), Parameter("stride_height", kV), Parameter("stride_width", kV)},
      {output.Rank(4)}};
  signature.inputs.insert(signature.inputs.end(), rest);
  return signature;
}

absl::Status ExpectBoxes(const Resolver& resolver, int64_t count) {
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("boxes", {count, kBoxSize}));
  return resolver.ExpectShape("batch_indices", {count});
}

absl::Status ResolveRoi(Resolver& resolver) {
  RoiParameters roi = {.features = ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout())};
  if (roi.features.height == 0 || roi.features.width == 0) {
    return InvalidArgument("input has no pixels: ", ShapeText(resolver.Shape("input")));
  }
  roi.output = roi.features;
  roi.output.batches = resolver.Shape("boxes")[0];
  NNHAL_RETURN_IF_ERROR(ExpectBoxes(resolver, roi.output.batches));
  NNHAL_ASSIGN_OR_RETURN(roi.output.height, resolver.Positive("output_height"));
  NNHAL_ASSIGN_OR_RETURN(roi.output.width, resolver.Positive("output_width"));
  NNHAL_ASSIGN_OR_RETURN(roi.y.stride, PositiveReal(resolver, "stride_height"));
  NNHAL_ASSIGN_OR_RETURN(roi.x.stride, PositiveReal(resolver, "stride_width"));
  NNHAL_ASSIGN_OR_RETURN(roi.y.samples, resolver.IntIn("samples_height", 0, kMaxRegionSamples));
  NNHAL_ASSIGN_OR_RETURN(roi.x.samples, resolver.IntIn("samples_width", 0, kMaxRegionSamples));
  resolver.SetOutputShape(roi.output.dimensions());
  resolver.SetParameters(roi);
  return absl::OkStatus();
}

// At worst, every box covers the whole feature map.
double RoiWork(const Resolver& resolver) {
  const auto& roi = *std::any_cast<RoiParameters>(&resolver.resolution().parameters);
  const auto reads = [](const RoiParameters::Axis& axis, int64_t bins, int64_t size) {
    return static_cast<double>(axis.samples > 0 ? bins * axis.samples : std::max(bins, size));
  };
  return static_cast<double>(roi.output.batches * roi.output.channels) *
         reads(roi.y, roi.output.height, roi.features.height) *
         reads(roi.x, roi.output.width, roi.features.width);
}

absl::Status ResolveBoxTransform(Resolver& resolver) {
  const int64_t boxes = resolver.Shape("boxes")[0];
  const Dimensions& deltas = resolver.Shape("deltas");
  NNHAL_RETURN_IF_ERROR(ExpectBoxes(resolver, boxes));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("deltas", {boxes, RoundUp(deltas[1], kBoxSize)}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("image_sizes", {resolver.Shape("image_sizes")[0], 2}));
  resolver.SetOutputShape(deltas);
  resolver.SetParameters(BoxTransformParameters{boxes, deltas[1] / kBoxSize});
  return absl::OkStatus();
}

absl::Status ResolveKeypoints(Resolver& resolver) {
  const ImageShape heatmaps = ImageShape::Of(resolver.Shape("heatmaps"), resolver.ReadLayout());
  if (heatmaps.height != heatmaps.width || heatmaps.height < 2) {
    return InvalidArgument("heatmaps must be square and at least 2 by 2, got ", heatmaps.height,
                           " by ", heatmaps.width);
  }
  NNHAL_RETURN_IF_ERROR(ExpectBoxes(resolver, heatmaps.batches));
  resolver.SetOutputShape(KeypointParameters::kScores, {heatmaps.batches, heatmaps.channels});
  resolver.SetOutputShape(KeypointParameters::kPositions, {heatmaps.batches, heatmaps.channels, 2});
  resolver.SetParameters(KeypointParameters{heatmaps});
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCoordinateQuantization(const Arguments& arguments) {
  for (const auto& list : {arguments.inputs(), arguments.outputs()}) {
    for (const Argument& argument : list) {
      const OperandInfo& info = *argument.info;
      if (info.type != kTensorQuant16Asymm && info.type != kTensorQuant16Symm) continue;
      if (info.scale == 0.125F && info.zero_point == 0) continue;
      return InvalidArgument(argument.port->name, " must have scale 0.125 and zero point 0, got ",
                             info);
    }
  }
  return absl::OkStatus();
}

OperationFamily RegionOperations() {
  return {
      {.type = OperationType::kRoiAlign,
       .name = "ROI_ALIGN",
       .op = Op::kRoiAlign,
       .types = ImageAndBoxTypes(),
       .signatures = {RoiSignature(
           {Parameter("samples_height"), Parameter("samples_width"), kLayout}, Data("output"))},
       .check = CheckCoordinateQuantization,
       .resolve = ResolveRoi,
       .work = RoiWork},
      {.type = OperationType::kRoiPooling,
       .name = "ROI_POOLING",
       .op = Op::kRoiPooling,
       .types = ImageAndBoxTypes(),
       .signatures = {RoiSignature({kLayout}, Data("output").KeepsQuantization())},
       .check = CheckCoordinateQuantization,
       .resolve = ResolveRoi,
       .work = RoiWork},
      {.type = OperationType::kAxisAlignedBboxTransform,
       .name = "AXIS_ALIGNED_BBOX_TRANSFORM",
       .op = Op::kBoxTransform,
       .types = ImageAndBoxTypes(),
       .signatures = {{{kBoxes, Data("deltas").Rank(2), kBatchIndices,
                        Data("image_sizes", kU).Rank(2)},
                       {Data("output", kU).Rank(2)}}},
       .check = CheckCoordinateQuantization,
       .resolve = ResolveBoxTransform},
      {.type = OperationType::kHeatmapMaxKeypoint,
       .name = "HEATMAP_MAX_KEYPOINT",
       .op = Op::kHeatmapMaxKeypoint,
       .types = ImageAndBoxTypes(),
       .signatures = {{{Data("heatmaps").Rank(4), kBoxes, kLayout},
                       {Data("scores").Rank(2), Data("positions", kU).Rank(3)}}},
       .check = CheckCoordinateQuantization,
       .resolve = ResolveKeypoints},
  };
}

}  // namespace nnhal
