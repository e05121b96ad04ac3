#include "hal/operations/general/normalization.h"

#include <algorithm>
#include <cmath>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/general/quantization_rules.h"
#include "hal/operations/general/real_parameters.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kInput = Data("input").Rank(1, 4);
constexpr Port kOutput = Data("output").Rank(1, 4);
constexpr Port kAxis = Parameter("axis");
constexpr Port kBeta = Parameter("beta", kU);

absl::Status CheckSoftmax(const Arguments& arguments) {
  return CheckOutputQuantization(arguments, 1.0F / 256, 0);
}

absl::Status CheckL2Normalization(const Arguments& arguments) {
  return CheckOutputQuantization(arguments, 1.0F / 128, 128);
}

// The last axis, unless the operation names one.
absl::StatusOr<int> ReadAxis(const Resolver& resolver) {
  return resolver.Axis("axis", resolver.Input("input").rank());
}

absl::Status ResolveSoftmax(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(const int axis, ReadAxis(resolver));
  const double beta = resolver.Real("beta");
  if (!std::isfinite(beta) || beta <= 0) {
    return InvalidArgument("beta must be finite and above 0, got ", beta);
  }
  resolver.SetParameters(SoftmaxParameters{axis, beta});
  return KeepShape(resolver);
}

absl::Status ResolveL2Normalization(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(const int axis, ReadAxis(resolver));
  NNHAL_ASSIGN_OR_RETURN(const double epsilon, Threshold(resolver, "epsilon", 0));
  resolver.SetParameters(L2NormalizationParameters{axis, epsilon});
  return KeepShape(resolver);
}

absl::Status ResolveLocalResponse(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(const int axis, ReadAxis(resolver));
  NNHAL_ASSIGN_OR_RETURN(const int64_t radius, resolver.IntIn("radius", 0, INT32_MAX));
  // NNAPI's text forbids a bias of 0, but TensorFlow allows it, and the formula still holds.
  resolver.SetParameters(LocalResponseParameters{axis, radius, resolver.Real("bias"),
                                                 resolver.Real("alpha"), resolver.Real("beta")});
  return KeepShape(resolver);
}

double LocalResponseWork(const Resolver& resolver) {
  const auto* parameters =
      std::any_cast<LocalResponseParameters>(&resolver.resolution().parameters);
  const Dimensions& shape = resolver.Shape("input");
  const int64_t taps = std::min(2 * parameters->radius + 1, shape[parameters->axis]);
  return static_cast<double>(ElementCount(shape)) * static_cast<double>(taps);
}

absl::Status ResolveInstanceNormalization(Resolver& resolver) {
  resolver.SetParameters(InstanceNormalizationParameters{
      ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout()), resolver.Real("gamma"),
      resolver.Real("beta"), resolver.Real("epsilon")});
  return KeepShape(resolver);
}

absl::Status ResolveNorm(Resolver& resolver) {
  for (const char* name : {"gains", "biases"}) {
    NNHAL_RETURN_IF_ERROR(resolver.ExpectShape(name, {resolver.Shape("input").back()}));
  }
  NNHAL_ASSIGN_OR_RETURN(const double epsilon, Threshold(resolver, "epsilon", 0));
  resolver.SetParameters(NormParameters{epsilon});
  return KeepShape(resolver);
}

OperationSpec Norm(OperationType type, std::string_view name, Op op) {
  return {.type = type,
          .name = name,
          .op = op,
          .types = AllFloats(),
          .signatures = {{{Data("input").Rank(1, kMaxRank), Data("gains").Omissible(),
                           Data("biases").Omissible(), Parameter("epsilon", kFloat32)},
                          {Data("output").Rank(1, kMaxRank)}}},
          .resolve = ResolveNorm,
          .takes_open_sizes = true};
}

}  // namespace

OperationFamily NormalizationOperations() {
  return {
      {.type = OperationType::kSoftmax,
       .name = "SOFTMAX",
       .op = Op::kSoftmax,
       .types = FloatsAndQuant8WithScalar(),
       .signatures = {{{kInput, kBeta, kAxis.Optional()}, {kOutput}}},
       .check = CheckSoftmax,
       .resolve = ResolveSoftmax,
       .takes_open_sizes = true},
      {.type = OperationType::kLogSoftmax,
       .name = "LOG_SOFTMAX",
       .op = Op::kLogSoftmax,
       .types = FloatsWithScalar(),
       .signatures = {{{Data("input"), kBeta, kAxis}, {Data("output")}}},
       .resolve = ResolveSoftmax,
       .takes_open_sizes = true},
      {.type = OperationType::kL2Normalization,
       .name = "L2_NORMALIZATION",
       .op = Op::kL2Norm,
       .types = FloatsAndQuant8(),
       .signatures = {{{kInput, kAxis.Optional()}, {kOutput}}},
       .check = CheckL2Normalization,
       .resolve = ResolveL2Normalization,
       .takes_open_sizes = true},
      {.type = OperationType::kLocalResponseNormalization,
       .name = "LOCAL_RESPONSE_NORMALIZATION",
       .op = Op::kLocalResponseNorm,
       .types = FloatsWithScalar(),
       .signatures = {{{kInput, Parameter("radius"), Parameter("bias", kU), Parameter("alpha", kU),
                        kBeta, kAxis.Optional()},
                       {kOutput}}},
       .resolve = ResolveLocalResponse,
       .work = LocalResponseWork,
       .takes_open_sizes = true},
      {.type = OperationType::kInstanceNormalization,
       .name = "INSTANCE_NORMALIZATION",
       .op = Op::kInstanceNorm,
       .types = FloatsWithScalar(),
       .signatures = {{{kInput.Rank(4), Parameter("gamma", kU), kBeta, Parameter("epsilon", kU),
                        kLayout},
                       {kOutput.Rank(4)}}},
       .resolve = ResolveInstanceNormalization,
       .takes_open_sizes = true},
      Norm(built_in::kLayerNorm, "LAYER_NORM", Op::kLayerNorm),
      Norm(built_in::kRmsNorm, "RMS_NORM", Op::kRmsNorm),
  };
}

}  // namespace nnhal
