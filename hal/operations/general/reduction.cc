#include "hal/operations/general/reduction.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// Reduces the axes that the parameter `name` lists. It may list one more than once.
absl::Status ResolveAxes(Resolver& resolver, Reduction kind, std::string_view name) {
  const OperandInfo& input = resolver.Input("input");
  ReductionParameters parameters = {kind};
  parameters.saturates = (kind == Reduction::kSum || kind == Reduction::kProduct) &&
                         input.type == kI32 && !resolver.Bool("wraps");
  for (const int64_t listed : resolver.Ints(name)) {
    NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(name, listed, input.rank()));
    parameters.axes[axis] = true;
  }
  Dimensions shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!parameters.axes[axis]) {
      shape.push_back(input.dimensions[axis]);
    } else if (resolver.Int("keep_dims") > 0) {
      shape.push_back(1);
    }
  }
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(parameters);
  return absl::OkStatus();
}

template <Reduction kKind>
absl::Status ResolveReduction(Resolver& resolver) {
  return ResolveAxes(resolver, kKind, "axes");
}

template <Reduction kKind>
absl::Status ResolveIndexOfExtreme(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  if (!resolver.is_built_in() && std::ranges::count(input, 0) > 0) {
    return InvalidArgument("input is empty: ", ShapeText(input));
  }
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.Axis("axis", resolver.Input("input").rank()));
  if (input[axis] == 0)
    return InvalidArgument("axis ", axis, " of ", ShapeText(input), " is empty");
  return ResolveAxes(resolver, kKind, "axis");
}

template <Reduction kKind>
OperationSpec Reduce(OperationType type, std::string_view name, const TypeTable& types,
                     OperandType keep_dims_type = kBool) {
  return {.type = type,
          .name = name,
          .op = Op::kReduce,
          .types = types,
          .signatures = {{{Data("input").Rank(1, 4), Parameter("axes", kI32).Rank(1),
                           Parameter("keep_dims", keep_dims_type)},
                          {Data("output").Rank(1, 4).KeepsQuantization()}}},
          .resolve = ResolveReduction<kKind>,
          .takes_open_sizes = true};
}

template <Reduction kKind>
OperationSpec IndexOfExtreme(OperationType type, std::string_view name) {
  return {.type = type,
          .name = name,
          .op = Op::kReduce,
          .types = FloatsQuant8AndInt32(),
          .signatures = {{{Data("input"), Parameter("axis")}, {Data("output", kI32)}}},
          .resolve = ResolveIndexOfExtreme<kKind>,
          .takes_open_sizes = true};
}

absl::Status ResolveCumsum(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.Axis("axis", resolver.Input("input").rank()));
  resolver.SetParameters(
      CumsumParameters{axis, resolver.Bool("exclusive"), resolver.Bool("reverse")});
  return KeepShape(resolver);
}

}  // namespace

OperationFamily ReductionOperations() {
  using enum OperationType;
  return {
      Reduce<Reduction::kMean>(kMean, "MEAN", FloatsAndQuant8(), kInt32),
      Reduce<Reduction::kAll>(kReduceAll, "REDUCE_ALL", {{kB8}}),
      Reduce<Reduction::kAny>(kReduceAny, "REDUCE_ANY", {{kB8}}),
      Reduce<Reduction::kMax>(kReduceMax, "REDUCE_MAX", FloatsAndQuant8()),
      Reduce<Reduction::kMin>(kReduceMin, "REDUCE_MIN", FloatsAndQuant8()),
      Reduce<Reduction::kProduct>(kReduceProd, "REDUCE_PROD", Floats()),
      Reduce<Reduction::kSum>(kReduceSum, "REDUCE_SUM", Floats()),
      IndexOfExtreme<Reduction::kArgMax>(kArgmax, "ARGMAX"),
      IndexOfExtreme<Reduction::kArgMin>(kArgmin, "ARGMIN"),
      {.type = built_in::kCumsum,
       .name = "CUMSUM",
       .op = Op::kCumsum,
       .types = Numbers(),
       .signatures = {{{Data("input"), Parameter("axis"), Parameter("exclusive", kBool),
                        Parameter("reverse", kBool)},
                       {Data("output")}}},
       .resolve = ResolveCumsum,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
