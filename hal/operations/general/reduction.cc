#include "hal/operations/general/reduction.h"

#include <string_view>
#include <utility>

#include "hal/operations/families.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// Reduces the axes that the parameter `name` lists. It may list one more than once.
absl::Status ResolveAxes(Resolver& resolver, std::string_view name) {
  const OperandInfo& input = resolver.Input("input");
  ReductionParameters parameters;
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

absl::Status ResolveReduction(Resolver& resolver) { return ResolveAxes(resolver, "axes"); }

absl::Status ResolveIndexOfExtreme(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  if (ElementCount(input) == 0) return InvalidArgument("input is empty: ", ShapeText(input));
  return ResolveAxes(resolver, "axis");
}

OperationSpec Reduction(OperationType type, std::string_view name, TypeTable types,
                        OperandType keep_dims_type = kBool) {
  return {.type = type,
          .name = name,
          .types = std::move(types),
          .signatures = {{{Data("input").Rank(1, 4), Parameter("axes", kI32).Rank(1),
                           Parameter("keep_dims", keep_dims_type)},
                          {Data("output").Rank(1, 4).KeepsQuantization()}}},
          .resolve = ResolveReduction};
}

OperationSpec IndexOfExtreme(OperationType type, std::string_view name) {
  return {.type = type,
          .name = name,
          .types = FloatsQuant8AndInt32(),
          .signatures = {{{Data("input"), Parameter("axis")}, {Data("output", kI32)}}},
          .resolve = ResolveIndexOfExtreme};
}

}  // namespace

OperationFamily ReductionOperations() {
  using enum OperationType;
  return {
      Reduction(kMean, "MEAN", FloatsAndQuant8(), kInt32),
      Reduction(kReduceAll, "REDUCE_ALL", {{kB8}}),
      Reduction(kReduceAny, "REDUCE_ANY", {{kB8}}),
      Reduction(kReduceMax, "REDUCE_MAX", FloatsAndQuant8()),
      Reduction(kReduceMin, "REDUCE_MIN", FloatsAndQuant8()),
      Reduction(kReduceProd, "REDUCE_PROD", Floats()),
      Reduction(kReduceSum, "REDUCE_SUM", Floats()),
      IndexOfExtreme(kArgmax, "ARGMAX"),
      IndexOfExtreme(kArgmin, "ARGMIN"),
  };
}

}  // namespace nnhal
