#include "hal/operations/general/reshaping.h"

#include <algorithm>
#include <bitset>

#include "hal/operations/families.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kOutput = Data("output").KeepsQuantization();
constexpr Port kShape = Parameter("shape", kI32).Rank(1).TakesOpenValues();
constexpr Port kAxis = Parameter("axis");

TypeTable AllTensorTypes() {
  TypeTable types;
  for (int code = 0; code < kCoreOperandTypeCount; ++code) {
    if (const auto type = static_cast<OperandType>(code); IsTensor(type)) types.push_back({type});
  }
  return types;
}

int64_t CountWithoutZeros(Dimensions shape) {
  std::ranges::replace(shape, 0, 1);
  return ElementCount(shape);
}

absl::Status ResolveReshape(Resolver& resolver) {
  const OperandInfo& input = resolver.Input("input");
  const std::vector<int64_t> requested = resolver.Ints("shape");
  Dimensions shape(requested.begin(), requested.end());
  int64_t* const inferred = std::ranges::find(shape, -1);
  if (inferred != shape.end()) *inferred = 1;
  Dimensions known = shape;
  std::ranges::replace_if(
      known, [&](int64_t size) { return resolver.IsOpenValue("shape", size); }, 1);
  if (std::ranges::any_of(known, [](int64_t size) { return size < 0; })) {
    return InvalidArgument("shape may have one -1 and no other negative size, got ",
                           ShapeText(requested));
  }
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(input.type, known).status(), "shape");
  const int64_t count = resolver.sizes().Product(input.dimensions);
  if (inferred != shape.end() && ElementCount(known) > 0) {
    *inferred = resolver.sizes().Divide(count, resolver.sizes().Product(shape));
  } else if (inferred != shape.end()) {
    if (!resolver.is_built_in()) {
      return InvalidArgument("shape cannot have both -1 and 0, got ", ShapeText(requested));
    }
    if (HasOpenSize(input.dimensions) || HasOpenSize(shape)) {
      return Unsupported("its sizes must be known");
    }
    // Any size would do. It is the one that would fit without the zeros.
    *inferred = CountWithoutZeros(input.dimensions) / CountWithoutZeros(shape);
  }
  if (!MayBeEqual(resolver.sizes().Product(shape), count)) {
    return InvalidArgument("shape must hold the input's ",
                           Counted(input.element_count(), "element"), ", got ",
                           ShapeText(requested));
  }
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status ResolveSqueeze(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  const int rank = resolver.Input("input").rank();
  std::bitset<kMaxRank> listed;
  for (const int64_t value : resolver.Ints("axes")) {
    NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis("axes", value, rank));
    if (!MayBeEqual(input[axis], 1)) {
      return InvalidArgument("axes must name dimensions of size 1 in ", ShapeText(input), ", got ",
                             value);
    }
    listed[axis] = true;
  }
  if (listed.none() && HasOpenSize(input)) return Unsupported("its sizes must be known");
  Dimensions shape;
  for (int axis = 0; axis < rank; ++axis) {
    const bool removed = listed.any() ? listed[axis] : input[axis] == 1;
    if (!removed) shape.push_back(input[axis]);
  }
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status ResolveExpandDims(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.Axis("axis", resolver.Input("input").rank() + 1));
  shape.insert(shape.begin() + axis, 1);
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

// The output is a scalar, so there is no shape to set.
absl::Status ResolveRank(Resolver& /*resolver*/) { return absl::OkStatus(); }

absl::Status ResolveFill(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(resolver.ExpectOneElement("value"));
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, resolver.Sizes("shape"));
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status ResolveConcatenation(Resolver& resolver) {
  const Dimensions& first = resolver.Shape("inputs");
  if (first.empty()) return InvalidArgument("inputs must have an axis");
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.IntIn("axis", 0, std::ssize(first) - 1));
  Dimensions shape = first;
  for (size_t i = 1; i + 1 < resolver.inputs().size(); ++i) {
    const Dimensions& part = resolver.inputs()[i].info->dimensions;
    Dimensions expected = first;
    if (part.size() == first.size()) expected[axis] = part[axis];
    if (!MayBeEqual(part, expected)) {
      return InvalidArgument("input ", i, " may differ from ", ShapeText(first), " only on axis ",
                             axis, ", got ", ShapeText(part));
    }
    shape[axis] = resolver.sizes().Add(shape[axis], part[axis]);
  }
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(JoinParameters{axis});
  return absl::OkStatus();
}

absl::Status ResolvePack(Resolver& resolver) {
  Dimensions shape = resolver.Shape("inputs");
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.IntIn("axis", 0, std::ssize(shape)));
  const std::span<const Argument> parts = resolver.inputs().subspan(1);
  for (const Argument& part : parts) {
    if (!MayBeEqual(part.info->dimensions, shape)) {
      return InvalidArgument("all inputs must have shape ", ShapeText(shape), ", got ",
                             ShapeText(part.info->dimensions));
    }
  }
  shape.insert(shape.begin() + axis, std::ssize(parts));
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(JoinParameters{axis});
  return absl::OkStatus();
}

absl::Status ResolveSplit(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.Axis("axis", resolver.Input("input").rank()));
  const int64_t splits = resolver.Int("splits");
  if (splits != std::ssize(resolver.outputs())) {
    return InvalidArgument("splits must be the number of outputs, ", resolver.outputs().size(),
                           ", got ", splits);
  }
  if (!IsOpen(shape[axis]) && shape[axis] % splits != 0) {
    return InvalidArgument("splits must divide the axis's size of ", shape[axis], ", got ", splits);
  }
  shape[axis] = resolver.sizes().Divide(shape[axis], splits);
  for (int64_t i = 0; i < splits; ++i) resolver.SetOutputShape(i, shape);
  resolver.SetParameters(JoinParameters{axis});
  return absl::OkStatus();
}

}  // namespace

OperationFamily ReshapingOperations() {
  return {
      {.type = OperationType::kReshape,
       .name = "RESHAPE",
       .op = Op::kReshape,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{Data("input").Rank(1, 4), kShape}, {kOutput}}},
       .resolve = ResolveReshape,
       .takes_open_sizes = true},
      {.type = OperationType::kSqueeze,
       .name = "SQUEEZE",
       .op = Op::kReshape,
       .types = FloatsAndQuant8(),
       .signatures = {{{Data("input").Rank(1, 4), Parameter("axes", kI32).Rank(1).Omissible()},
                       {kOutput.Rank(1, 4)}}},
       .resolve = ResolveSqueeze,
       .takes_open_sizes = true},
      {.type = OperationType::kExpandDims,
       .name = "EXPAND_DIMS",
       .op = Op::kReshape,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{Data("input"), kAxis}, {kOutput}}},
       .resolve = ResolveExpandDims,
       .takes_open_sizes = true},
      {.type = OperationType::kRank,
       .name = "RANK",
       .op = Op::kRank,
       .types = AllTensorTypes(),
       .signatures = {{{Data("input")}, {Data("rank", kInt32)}}},
       .resolve = ResolveRank,
       .work = [](const Resolver&) { return 1.0; },
       .takes_open_sizes = true},
      {.type = OperationType::kFill,
       .name = "FILL",
       .op = Op::kFill,
       .types = {{kF32, kFloat32}, {kF16, kFloat16}, {kI32, kInt32}},
       .signatures = {{{kShape, Data("value", kU)}, {Data("output")}}},
       .resolve = ResolveFill,
       .takes_open_sizes = true},
      {.type = OperationType::kConcatenation,
       .name = "CONCATENATION",
       .op = Op::kConcat,
       .types = FloatsAndQuant8(),
       .signatures = {{{Data("inputs").Rank(1, 4).Repeated(), kAxis}, {Data("output").Rank(1, 4)}}},
       .resolve = ResolveConcatenation,
       .takes_open_sizes = true},
      {.type = OperationType::kPack,
       .name = "PACK",
       .op = Op::kConcat,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{kAxis, Data("inputs").Repeated().KeepsQuantization()}, {kOutput}}},
       .resolve = ResolvePack,
       .takes_open_sizes = true},
      {.type = OperationType::kSplit,
       .name = "SPLIT",
       .op = Op::kSplit,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{Data("input"), kAxis, Parameter("splits")},
                       {Data("outputs").Repeated().KeepsQuantization()}}},
       .resolve = ResolveSplit,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
