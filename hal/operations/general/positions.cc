#include "hal/operations/general/positions.h"

#include <algorithm>
#include <cmath>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/general/indexing.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kIndices = Data("indices", AnyIndex{}).Rank(1, kMaxRank);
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
  return shape;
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
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, resolver.Sizes("shape"));
  if (resolver.Has("input")) shape = resolver.Shape("input");
  NNHAL_ASSIGN_OR_RETURN(
      const int64_t reduction,
      resolver.IntIn("reduction", 0, 4, static_cast<int>(ScatterReduction::kAdd)));
  resolver.SetParameters(ScatterParameters{static_cast<ScatterReduction>(reduction)});
  NNHAL_ASSIGN_OR_RETURN(const Dimensions slices, ShapeOfSlices(resolver, shape));
  resolver.SetOutputShape(shape);
  return slices.empty() ? resolver.ExpectOneElement("updates")
                        : resolver.ExpectShape("updates", slices);
}

absl::Status ResolveUpdateSlice(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  const Dimensions& update = resolver.Shape("update");
  const auto may_fit = [](int64_t part, int64_t whole) { return IsOpen(whole) || part <= whole; };
  if (!std::ranges::equal(update, input, may_fit)) {
    return InvalidArgument("update of shape ", ShapeText(update), " does not fit into ",
                           ShapeText(input));
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("begin", {std::ssize(input)}));
  return KeepShape(resolver);
}

absl::Status ResolveWhere(Resolver& resolver) {
  const OperandInfo& condition = resolver.Input("condition");
  resolver.SetOutputShape({resolver.sizes().Product(condition.dimensions), condition.rank()});
  return absl::OkStatus();
}

absl::Status ResolveUnique(Resolver& resolver) {
  for (size_t i = 0; i < 3; ++i) resolver.SetOutputShape(i, {resolver.Shape("input")[0]});
  resolver.SetOutputShape(3, {1});
  resolver.SetParameters(UniqueParameters{resolver.Bool("sorted")});
  return absl::OkStatus();
}

// That of a sort.
double UniqueWork(const Resolver& resolver) {
  const OperandInfo& input = resolver.Input("input");
  const auto rows = static_cast<double>(input.dimensions[0]);
  return (static_cast<double>(input.element_count()) + rows) * std::log2(rows + 2);
}

// Exact, where doubles would not be. Below 0 if the steps lead away.
double CountIntegers(int64_t start, int64_t limit, int64_t step) {
  if (start == limit) return 0;
  if ((limit > start) != (step > 0)) return -1;
  const auto [low, high] = std::minmax(start, limit);
  const uint64_t distance = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  const uint64_t stride = step > 0 ? step : 0 - static_cast<uint64_t>(step);
  const uint64_t further_steps = (distance - 1) / stride;
  return static_cast<double>(further_steps) + 1;
}

absl::Status ResolveRange(Resolver& resolver) {
  for (const char* name : {"start", "limit", "step"}) {
    NNHAL_RETURN_IF_ERROR(resolver.ExpectOneElement(name));
  }
  const RangeParameters range = {resolver.Real("start"), resolver.Real("step"),
                                 resolver.Int("start"), resolver.Int("step")};
  resolver.SetParameters(range);
  if (const int64_t end = resolver.Int("limit"); resolver.IsOpenValue("limit", end)) {
    const bool counts_up =
        range.integer_step == 1 && range.integer_start >= 0 && range.integer_start <= kMaxDimension;
    SizeTable& sizes = resolver.sizes();
    resolver.SetOutputShape({counts_up ? sizes.Excess(end, range.integer_start) : sizes.Opaque()});
    return absl::OkStatus();
  }
  const double limit = resolver.Real("limit");
  double count = (limit - range.start) / range.step;
  if (IsInteger(ElementTypeOf(resolver.Output().type)) && range.step != 0) {
    count = CountIntegers(range.integer_start, resolver.Int("limit"), range.integer_step);
  }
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
  return absl::OkStatus();
}

}  // namespace

OperationFamily PositionOperations() {
  const auto list = [](std::string_view name) { return Data(name, AnyIndex{}).Rank(1); };
  return {
      {.type = built_in::kShape,
       .name = "SHAPE",
       .op = Op::kShape,
       .types = Movable(),
       .signatures = {{{Data("input")}, {Data("shape", AnyIndex{}).Rank(1)}}},
       .resolve = ResolveShape,
       .work = OutputWork,
       .takes_open_sizes = true},
      {.type = built_in::kGatherNd,
       .name = "GATHER_ND",
       .op = Op::kGatherNd,
       .types = Movable(),
       .signatures = {{{Data("input"), kIndices}, {kOutput}}},
       .resolve = ResolveGatherNd,
       .work = GatherNdWork,
       .takes_open_sizes = true},
      {.type = built_in::kScatterNd,
       .name = "SCATTER_ND",
       .op = Op::kScatterNd,
       .types = Numbers(),
       .signatures =
           {{{kIndices, Data("updates"), Parameter("shape", AnyIndex{}).Rank(1).TakesOpenValues()},
             {Data("output")}},
            {{kIndices, Data("updates"), Data("input"), Parameter("reduction")}, {Data("output")}}},
       .resolve = ResolveScatterNd,
       .takes_open_sizes = true},
      {.type = built_in::kUpdateSlice,
       .name = "UPDATE_SLICE",
       .op = Op::kUpdateSlice,
       .types = Movable(),
       .signatures = {{{Data("input"), Data("update").KeepsQuantization(),
                        Data("begin", AnyIndex{}).Rank(1)},
                       {kOutput}}},
       .resolve = ResolveUpdateSlice,
       .takes_open_sizes = true},
      {.type = built_in::kWhere,
       .name = "WHERE",
       .op = Op::kNonZero,
       .signatures = {{{Data("condition", kB8)}, {Data("positions", AnyIndex{}).Rank(2)}}},
       .resolve = ResolveWhere,
       .counts_rows = true,
       .takes_open_sizes = true},
      {.type = built_in::kUnique,
       .name = "UNIQUE",
       .op = Op::kUnique,
       .types = Movable(),
       .signatures = {{{Data("input").Rank(1, kMaxRank), Parameter("sorted", kBool)},
                       {list("groups"), list("firsts"), list("counts"), list("group_count")}}},
       .resolve = ResolveUnique,
       .work = UniqueWork,
       .takes_open_sizes = true},
      {.type = built_in::kRange,
       .name = "RANGE",
       .op = Op::kRange,
       .types = {{kF32}, {kTensorFloat64}, {kI32}, {kI64}},
       .signatures = {{{Parameter("start", kT).Rank(0, 1),
                        Parameter("limit", kT).Rank(0, 1).TakesOpenValues(),
                        Parameter("step", kT).Rank(0, 1)},
                       {Data("output").Rank(1)}}},
       .resolve = ResolveRange,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
