// The built-in operations that deal in positions. No node has parameters: shapes say it all.

#include <algorithm>

#include "hal/operations/built_in_types.h"
#include "hal/operations/general/indexing.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kIndices = Data("indices", kI32);
constexpr Port kOutput = Data("output").KeepsQuantization();

absl::Status ResolveShape(Resolver& resolver) {
  resolver.SetOutputShape({resolver.Input("input").rank()});
  return absl::OkStatus();
}

// The shape of the slices of `whole` that the rows of "indices" name, all together.
absl::StatusOr<Dimensions> ShapeOfSlices(const Resolver& resolver, const Dimensions& whole) {
  Dimensions shape = resolver.Shape("indices");
  const int64_t depth = shape.back();
  if (depth < 1 || depth > std::ssize(whole)) {
    return InvalidArgument("the rows of indices must have 1 to ", whole.size(), " values, got ",
                           depth);
  }
  shape.pop_back();
  shape.insert(shape.end(), whole.begin() + depth, whole.end());
  return shape.empty() ? Dimensions{1} : shape;
}

absl::Status ResolveGatherNd(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, ShapeOfSlices(resolver, resolver.Shape("input")));
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

double GatherNdWork(const Resolver& resolver) {
  return OutputWork(resolver) + static_cast<double>(resolver.Input("indices").element_count());
}

absl::Status ResolveScatterNd(Resolver& resolver) {
  const std::vector<int64_t> sizes = resolver.Ints("shape");
  const Dimensions shape(sizes.begin(), sizes.end());
  NNHAL_ASSIGN_OR_RETURN(const Dimensions slices, ShapeOfSlices(resolver, shape));
  resolver.SetOutputShape(shape);
  return resolver.ExpectShape("updates", slices);
}

absl::Status ResolveUpdateSlice(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  const Dimensions& update = resolver.Shape("update");
  if (!std::ranges::equal(update, input, std::less_equal())) {
    return InvalidArgument("update of shape ", ShapeText(update), " does not fit into ",
                           ShapeText(input));
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("begin", {std::ssize(input)}));
  return KeepShape(resolver);
}

absl::Status ResolveWhere(Resolver& resolver) {
  const OperandInfo& condition = resolver.Input("condition");
  resolver.SetOutputShape({condition.element_count(), condition.rank()});
  return absl::OkStatus();
}

}  // namespace

std::vector<OperationSpec> BuiltInIndexingOperations() {
  TypeTable all_types = FloatsQuant8AndInt32();
  all_types.insert(all_types.end(), {{kB8}, {kTensorQuant16Symm}});
  return {
      {.type = built_in::kShape,
       .name = "SHAPE",
       .types = all_types,
       .signatures = {{{Data("input")}, {Data("shape", kI32).Rank(1)}}},
       .resolve = ResolveShape,
       .work = OutputWork},
      {.type = built_in::kGatherNd,
       .name = "GATHER_ND",
       .types = all_types,
       .signatures = {{{Data("input"), kIndices}, {kOutput}}},
       .resolve = ResolveGatherNd,
       .work = GatherNdWork},
      {.type = built_in::kScatterNd,
       .name = "SCATTER_ND",
       .types = {{kF32}, {kF16}, {kI32}},
       .signatures = {{{kIndices, Data("updates"), Parameter("shape", kI32).Rank(1)},
                       {Data("output")}}},
       .resolve = ResolveScatterNd},
      {.type = built_in::kUpdateSlice,
       .name = "UPDATE_SLICE",
       .types = all_types,
       .signatures = {{{Data("input"), Data("update").KeepsQuantization(),
                        Data("begin", kI32).Rank(1)},
                       {kOutput}}},
       .resolve = ResolveUpdateSlice},
      {.type = built_in::kWhere,
       .name = "WHERE",
       .signatures = {{{Data("condition", kB8)}, {Data("positions", kI32).Rank(2)}}},
       .resolve = ResolveWhere,
       .counts_rows = true},
  };
}

}  // namespace nnhal
