// The built-in operations that compute element by element, or along an axis.

#include <cmath>

#include "hal/operations/built_in_types.h"
#include "hal/operations/general/elementwise.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

absl::Status ResolveGelu(Resolver& resolver) {
  resolver.SetParameters(GeluParameters{resolver.Bool("approximate")});
  return KeepShape(resolver);
}

absl::Status ResolveCumsum(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.Axis("axis", resolver.Input("input").rank()));
  resolver.SetParameters(
      CumsumParameters{axis, resolver.Bool("exclusive"), resolver.Bool("reverse")});
  return KeepShape(resolver);
}

absl::Status ResolveRange(Resolver& resolver) {
  for (const char* name : {"start", "limit", "step"}) {
    NNHAL_RETURN_IF_ERROR(resolver.ExpectShape(name, {1}));
  }
  const RangeParameters range = {resolver.Real("start"), resolver.Real("step")};
  const double limit = resolver.Real("limit");
  double count = (limit - range.start) / range.step;
  // In floats, as the model's author computed it: 0.3 / 0.1 must not come out above 3.
  if (resolver.Output().type == kF32) {
    count = (static_cast<float>(limit) - static_cast<float>(range.start)) /
            static_cast<float>(range.step);
  }
  if (!std::isfinite(count) || !std::isfinite(range.step) || count < 0 || count > kMaxDimension) {
    return InvalidArgument("steps of ", range.step, " do not lead from ", range.start, " to ",
                           limit);
  }
  resolver.SetOutputShape({static_cast<int64_t>(std::ceil(count))});
  resolver.SetParameters(range);
  return absl::OkStatus();
}

}  // namespace

std::vector<OperationSpec> BuiltInMathOperations() {
  const TypeTable floats_and_int32 = {{kF32}, {kF16}, {kI32}};
  return {
      {.type = built_in::kGelu,
       .name = "GELU",
       .types = FloatsAndQuant8(),
       .signatures = {{{Data("input"), Parameter("approximate", kBool)}, {Data("output")}}},
       .resolve = ResolveGelu},
      UnaryOperation(built_in::kCos, "COS", Floats()),
      UnaryOperation(built_in::kRound, "ROUND", Floats()),
      UnaryOperation(built_in::kSign, "SIGN", floats_and_int32),
      BinaryOperation(built_in::kAtan2, "ATAN2", Floats()),
      BinaryOperation(built_in::kFloorMod, "FLOOR_MOD", Floats()),
      {.type = built_in::kCumsum,
       .name = "CUMSUM",
       .types = floats_and_int32,
       .signatures = {{{Data("input"), Parameter("axis"), Parameter("exclusive", kBool),
                        Parameter("reverse", kBool)},
                       {Data("output")}}},
       .resolve = ResolveCumsum},
      {.type = built_in::kRange,
       .name = "RANGE",
       .types = {{kF32}, {kI32}},
       .signatures = {{{Parameter("start", kT).Rank(1), Parameter("limit", kT).Rank(1),
                        Parameter("step", kT).Rank(1)},
                       {Data("output").Rank(1)}}},
       .resolve = ResolveRange},
  };
}

}  // namespace nnhal
