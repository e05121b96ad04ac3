// CONV_3D and NON_MAX_SUPPRESSION.

#include <algorithm>
#include <cmath>

#include "hal/limits.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/general/indexing.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// Gives the output's size along the axis.
absl::StatusOr<int64_t> PlaceWindow(WindowAxis& axis, int64_t size, PaddingScheme scheme) {
  if (axis.stride < 1 || axis.dilation < 1) {
    return InvalidArgument("strides and dilations must be at least 1, got ",
                           std::min(axis.stride, axis.dilation));
  }
  if (size < 1 || axis.extent() > (scheme == PaddingScheme::kSame ? kMaxDimension : size)) {
    return InvalidArgument("a window of ", axis.extent(), " does not suit an input of ", size);
  }
  if (scheme == PaddingScheme::kValid) return (size - axis.extent()) / axis.stride + 1;
  const int64_t steps = DivideRoundingUp(size, axis.stride);
  const int64_t padding = std::max<int64_t>((steps - 1) * axis.stride + axis.extent() - size, 0);
  axis.pad_before = padding / 2;
  axis.pad_after = padding - axis.pad_before;
  return steps;
}

absl::Status ResolveConv3d(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  const Dimensions& filter = resolver.Shape("filter");
  if (ElementCount(filter) == 0 || filter[3] != shape[4]) {
    return InvalidArgument("filter of shape ", ShapeText(filter), " does not suit an input of ",
                           Counted(shape[4], "channel"));
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("bias", {filter[4]}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("strides", {3}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("dilations", {3}));
  NNHAL_ASSIGN_OR_RETURN(const int64_t scheme, resolver.IntIn("padding_scheme", 1, 2));
  Conv3dParameters parameters;
  for (size_t i = 0; i < parameters.axes.size(); ++i) {
    WindowAxis& axis = parameters.axes[i];
    axis = {filter[i], resolver.Ints("strides")[i], resolver.Ints("dilations")[i]};
    NNHAL_ASSIGN_OR_RETURN(shape[i + 1],
                           PlaceWindow(axis, shape[i + 1], static_cast<PaddingScheme>(scheme)));
  }
  shape[4] = filter[4];
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(parameters);
  return resolver.ReadActivation();
}

double Conv3dWork(const Resolver& resolver) {
  const std::span<const int64_t> filter = resolver.Shape("filter");
  return OutputWork(resolver) * static_cast<double>(ElementCount(filter.first(4)));
}

absl::Status ResolveSuppression(Resolver& resolver) {
  const int64_t boxes = resolver.Shape("scores")[0];
  if (boxes > kMaxSuppressedBoxes) {
    return InvalidArgument(boxes, " boxes are above the limit of ", kMaxSuppressedBoxes);
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("boxes", {boxes, 4}));
  for (const char* name : {"most", "iou_threshold", "score_threshold", "sigma"}) {
    NNHAL_RETURN_IF_ERROR(resolver.ExpectShape(name, {1}));
  }
  NNHAL_ASSIGN_OR_RETURN(const int64_t most, resolver.IntIn("most", 0, INT32_MAX));
  const SuppressionParameters parameters = {
      resolver.Real("iou_threshold"), resolver.Real("score_threshold"), resolver.Real("sigma")};
  if (!std::isfinite(parameters.sigma) || parameters.sigma < 0) {
    return InvalidArgument("sigma must be finite and at least 0, got ", parameters.sigma);
  }
  resolver.SetOutputShape(SuppressionParameters::kChosenIndices, {most});
  resolver.SetOutputShape(SuppressionParameters::kChosenScores, {most});
  resolver.SetOutputShape(SuppressionParameters::kCount, {1});
  resolver.SetParameters(parameters);
  return absl::OkStatus();
}

// Each chosen box meets all others.
double SuppressionWork(const Resolver& resolver) {
  const auto boxes = static_cast<double>(resolver.Shape("scores")[0]);
  return boxes * (1 + std::min(boxes, resolver.Real("most"))) + resolver.Real("most");
}

}  // namespace

std::vector<OperationSpec> BuiltInLayerOperations() {
  return {
      {.type = built_in::kConv3d,
       .name = "CONV_3D",
       .types = Floats(),
       .signatures = {{{Data("input").Rank(5), Data("filter").Rank(5), Data("bias").Rank(1),
                        Parameter("padding_scheme"), Parameter("strides", kI32).Rank(1),
                        Parameter("dilations", kI32).Rank(1), kActivation},
                       {Data("output").Rank(5)}}},
       .resolve = ResolveConv3d,
       .work = Conv3dWork},
      {.type = built_in::kNonMaxSuppression,
       .name = "NON_MAX_SUPPRESSION",
       .types = Floats(),
       .signatures = {{{Data("boxes").Rank(2), Data("scores").Rank(1),
                        Parameter("most", kI32).Rank(1), Parameter("iou_threshold", kT).Rank(1),
                        Parameter("score_threshold", kT).Rank(1), Parameter("sigma", kT).Rank(1)},
                       {Data("chosen_indices", kI32).Rank(1), Data("chosen_scores").Rank(1),
                        Data("count", kI32).Rank(1)}}},
       .resolve = ResolveSuppression,
       .work = SuppressionWork},
  };
}

}  // namespace nnhal
