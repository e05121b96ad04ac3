#include "hal/operations/general/indexing.h"

#include <algorithm>
#include <cmath>

#include "hal/operations/families.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kInput = Data("input");
constexpr Port kOutput = Data("output").KeepsQuantization();

constexpr Port List(std::string_view name) { return Parameter(name, kI32).Rank(1); }
constexpr Port OpenList(std::string_view name) { return List(name).TakesOpenValues(); }

// A parameter with one value for each axis of the input.
absl::StatusOr<Dimensions> ReadPerAxis(const Resolver& resolver, std::string_view name) {
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape(name, {resolver.Input("input").rank()}));
  const std::vector<int64_t> values = resolver.Ints(name);
  return Dimensions(values.begin(), values.end());
}

SliceParameters WholeSlice(const Dimensions& shape) {
  return {Dimensions(shape.size(), 0), Dimensions(shape.size(), 1), shape};
}

absl::Status ResolveSlice(Resolver& resolver) {
  SliceParameters slice = WholeSlice(resolver.Shape("input"));
  NNHAL_ASSIGN_OR_RETURN(slice.begin, ReadPerAxis(resolver, "begin"));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions size, ReadPerAxis(resolver, "size"));
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const int64_t begin = slice.begin[axis];
    if (IsOpen(slice.size[axis]) || resolver.IsOpenValue("begin", begin) ||
        resolver.IsOpenValue("size", size[axis])) {
      NNHAL_RETURN_IF_ERROR(resolver.Sizes("begin").status());
      if (size[axis] < -1 && !resolver.IsOpenValue("size", size[axis])) {
        return InvalidArgument("size[", axis, "] must be at least -1, got ", size[axis]);
      }
      slice.size[axis] =
          size[axis] == -1 ? resolver.sizes().Excess(slice.size[axis], begin) : size[axis];
      continue;
    }
    const int64_t remaining = slice.size[axis] - begin;
    if (begin < 0 || remaining < 0) {
      return InvalidArgument("begin[", axis, "] must be 0 to ", slice.size[axis], ", got ", begin);
    }
    if (size[axis] < -1 || size[axis] > remaining) {
      return InvalidArgument("size[", axis, "] must be -1 to ", remaining, ", got ", size[axis]);
    }
    slice.size[axis] = size[axis] == -1 ? remaining : size[axis];
  }
  resolver.SetOutputShape(slice.size);
  resolver.SetParameters(std::move(slice));
  return absl::OkStatus();
}

// As in a Python slice, a negative bound counts from the end, and one that lies outside stops at
// the edge. Going backwards, the far edge is -1.
int64_t ClampBound(int64_t bound, int64_t size, int64_t stride) {
  const int64_t lowest = stride > 0 ? 0 : -1;
  return std::clamp(bound < 0 ? bound + size : bound, lowest, lowest + size);
}

absl::Status ResolveStridedSlice(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  SliceParameters slice = WholeSlice(input);
  NNHAL_ASSIGN_OR_RETURN(const Dimensions begins, ReadPerAxis(resolver, "begin"));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions ends, ReadPerAxis(resolver, "end"));
  NNHAL_ASSIGN_OR_RETURN(slice.stride, ReadPerAxis(resolver, "strides"));
  Dimensions shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const auto in_mask = [&](std::string_view mask) {
      return (resolver.Int(mask) >> axis & 1) != 0;
    };
    const int64_t stride = slice.stride[axis];
    if (stride == 0) return InvalidArgument("strides[", axis, "] must not be 0");
    if (IsOpen(input[axis]) || resolver.IsOpenValue("begin", begins[axis]) ||
        resolver.IsOpenValue("end", ends[axis])) {
      SizeTable& sizes = resolver.sizes();
      const auto bound = [&](std::string_view name, int64_t value) {
        if (value == INT32_MAX) return input[axis];
        if (value >= 0 || resolver.IsOpenValue(name, value)) return value;
        return IsOpen(input[axis]) ? sizes.Offset(input[axis], value)
                                   : ClampBound(value, input[axis], 1);
      };
      // The forecast is that no bound lies outside, as is usual.
      const int64_t begin = in_mask("begin_mask") ? 0 : bound("begin", begins[axis]);
      const int64_t end = in_mask("end_mask") ? input[axis] : bound("end", ends[axis]);
      slice.begin[axis] = stride > 0 ? begin : sizes.Opaque();
      if (in_mask("shrink_axis_mask")) {
        slice.size[axis] = 1;
        continue;
      }
      // Such an end is as often a limit that the input stays below.
      const bool may_stop_early = IsOpen(input[axis]) && end > 1;
      slice.size[axis] =
          stride > 0 && !may_stop_early
              ? sizes.Divide(sizes.Offset(sizes.Excess(end, begin), stride - 1), stride)
              : sizes.Opaque();
      shape.push_back(slice.size[axis]);
      continue;
    }
    const int64_t far_ahead = stride > 0 ? input[axis] + 1 : -input[axis] - 1;
    const int64_t begin =
        ClampBound(in_mask("begin_mask") ? -far_ahead : begins[axis], input[axis], stride);
    const int64_t end =
        ClampBound(in_mask("end_mask") ? far_ahead : ends[axis], input[axis], stride);
    const int64_t distance = std::max<int64_t>(stride > 0 ? end - begin : begin - end, 0);
    slice.begin[axis] = begin;
    slice.size[axis] = DivideRoundingUp(distance, std::abs(stride));
    if (!in_mask("shrink_axis_mask")) {
      shape.push_back(slice.size[axis]);
    } else if (stride < 0) {  // The specification is silent, but NNAPI's tests expect a refusal.
      return InvalidArgument("strides[", axis, "] must be above 0 on a shrunk axis, got ", stride);
    } else if (slice.size[axis] != 1) {
      return InvalidArgument("shrink_axis_mask needs a slice of size 1 on axis ", axis, ", got ",
                             slice.size[axis]);
    }
  }
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(std::move(slice));
  return absl::OkStatus();
}

absl::Status ResolveReverse(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  if (input.empty()) return InvalidArgument("input must have an axis");
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("axis", {1}));
  NNHAL_ASSIGN_OR_RETURN(const int64_t axis, resolver.IntIn("axis", 0, std::ssize(input) - 1));
  SliceParameters slice = WholeSlice(input);
  slice.begin[axis] = resolver.sizes().Offset(input[axis], -1);
  slice.stride[axis] = -1;
  resolver.SetParameters(std::move(slice));
  return KeepShape(resolver);
}

absl::Status ResolveGather(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  const Dimensions& indices = resolver.Shape("indices");
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.Axis("axis", resolver.Input("input").rank()));
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(GatherParameters{axis});
  return absl::OkStatus();
}

absl::Status ResolveTile(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("multiples", {std::ssize(shape)}));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions multiples, resolver.Sizes("multiples"));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = resolver.sizes().Multiply(shape[axis], multiples[axis]);
  }
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status ResolveTopK(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  if (shape.empty()) return InvalidArgument("input must have an axis");
  const int64_t most = IsOpen(shape.back()) ? kMaxDimension : shape.back();
  NNHAL_ASSIGN_OR_RETURN(shape.back(), resolver.IntIn("k", resolver.is_built_in() ? 0 : 1, most));
  resolver.SetOutputShape(0, shape);
  resolver.SetOutputShape(1, shape);
  return absl::OkStatus();
}

// Each element meets a heap of k.
double TopKWork(const Resolver& resolver) {
  return static_cast<double>(resolver.Input("input").element_count()) *
         (1 + std::log2(std::max(resolver.Real("k"), 1.0)));
}

}  // namespace

OperationFamily IndexingOperations() {
  return {
      {.type = OperationType::kSlice,
       .name = "SLICE",
       .op = Op::kSlice,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{kInput, OpenList("begin"), OpenList("size")}, {kOutput}}},
       .resolve = ResolveSlice,
       .work = OutputWork,
       .takes_open_sizes = true},
      {.type = OperationType::kStridedSlice,
       .name = "STRIDED_SLICE",
       .op = Op::kSlice,
       .types = FloatsAndQuant8(),
       .signatures = {{{kInput.Rank(1, 4), OpenList("begin").Saturates(),
                        OpenList("end").Saturates(), List("strides").Saturates(),
                        Parameter("begin_mask"), Parameter("end_mask"),
                        Parameter("shrink_axis_mask")},
                       {kOutput.Rank(1, 4)}}},
       .resolve = ResolveStridedSlice,
       .work = OutputWork,
       .takes_open_sizes = true},
      {.type = OperationType::kReverse,
       .name = "REVERSE",
       .op = Op::kSlice,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{kInput.Rank(1, 8), List("axis")}, {kOutput.Rank(1, 8)}}},
       .resolve = ResolveReverse,
       .takes_open_sizes = true},
      {.type = OperationType::kGather,
       .name = "GATHER",
       .op = Op::kGather,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{kInput, Parameter("axis"), Data("indices", kI32)}, {kOutput}}},
       .resolve = ResolveGather,
       .work = OutputWork,
       .takes_open_sizes = true},
      {.type = OperationType::kTile,
       .name = "TILE",
       .op = Op::kTile,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{kInput, OpenList("multiples")}, {kOutput}}},
       .resolve = ResolveTile,
       .takes_open_sizes = true},
      {.type = OperationType::kTopkV2,
       .name = "TOPK_V2",
       .op = Op::kTopK,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{kInput, Parameter("k").TakesOpenValues()},
                       {Data("values").KeepsQuantization(), Data("indices", kI32)}}},
       .resolve = ResolveTopK,
       .work = TopKWork,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
