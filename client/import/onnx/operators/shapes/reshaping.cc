// The operators that keep every element, and give it another place or several.
#include <algorithm>
#include <numeric>

#include "client/import/common/known_elements.h"
#include "client/import/onnx/operators/shapes/family.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::MoveElements;

// The first `count` sizes of `x`, with 0 for the axes that it lacks.
Sizes LeadingSizes(Emitter& to, OperandId x, int64_t count) {
  if (to.HasRank(x)) {
    Sizes sizes = to.Shape(x);
    sizes.resize(count, 0);
    return sizes;
  }
  const OperandId shape = to.Apply(built_in::kShape, {x}, Int32Tensor({0}));
  const OperandId padded = to.Concatenate({shape, to.Vector(Sizes(count, 0))}, 0, {spec::kI32});
  return to.Elements(to.Slice(padded, 0, 0, count));
}

Result Reshape(NodeLowering& node) {
  const OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputSizes(1));
  if (shape.size() > kMaxRank) return InvalidArgument("the rank is above the limit of ", kMaxRank);
  const auto may_be_zero = [](const Size& size) { return size.value.value_or(0) == 0; };
  if (!node.Flag("allowzero") && std::ranges::any_of(shape, may_be_zero)) {
    const Sizes copied = LeadingSizes(node, x, std::ssize(shape));
    NNHAL_RETURN_IF_ERROR(node.status());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = node.Choose(kEqual, shape[axis], 0, copied[axis], shape[axis]);
    }
  }
  return node.Reshape(x, shape);
}

Result Flatten(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0));
  const auto rank = static_cast<int>(shape.size());
  int64_t axis = node.Int("axis", 1);
  if (axis != rank) {
    NNHAL_ASSIGN_OR_RETURN(axis, node.Axis(axis, rank));
  }
  const Size rows = node.Product(shape, 0, axis);
  return node.Reshape(node.Input(0), {rows, node.Product(shape, axis, rank)});
}

// For each axis of a tensor of `rank`: 0 if it is among `axes`, and otherwise its place among the
// rest, from 1 on.
absl::StatusOr<Sizes> PlacesWithout(Emitter& to, int64_t rank, const Sizes& axes) {
  if (rank > kMaxRank) return InvalidArgument("the rank is above the limit of ", kMaxRank);
  NNHAL_ASSIGN_OR_RETURN(Sizes places, SetAxes(to, Sizes(rank, 1), axes, Sizes(axes.size(), 0)));
  Size count = 0;
  for (Size& place : places) {
    count = to.Combine(kAdd, count, place);
    place = to.Combine(kMul, count, place);
  }
  return places;
}

// Unlike Emitter::Reshape it takes each size as it is, so that a wrong one fails the run.
OperandId ReshapeTo(Emitter& to, OperandId x, OperandId shape, int64_t rank) {
  return to.Apply(built_in::General(kReshape), {x, shape},
                  to.Info(x).WithDeclaredShape({Dimensions(rank, 0), rank == 0}));
}

// Only a run knows the result's rank. A pair keeps an axis, where SQUEEZE would not give rank 0.
OperandId SqueezeAtRunTime(Emitter& to, OperandId x, Sizes axes) {
  const bool keeps_an_axis =
      std::ranges::any_of(to.Info(x).dimensions, [](int64_t size) { return size > 1; });
  if (!keeps_an_axis) {
    x = to.Apply(kPack, {0, x, x});
    for (Size& axis : axes) axis = to.Choose(kLess, axis, 0, axis, to.Combine(kAdd, axis, 1));
  }
  x = to.Apply(kSqueeze,
               {x, axes.empty() ? to.builder().Omitted(Int32Tensor({})) : to.Vector(axes)});
  return keeps_an_axis ? x : to.Apply(kGather, {x, 0, to.IntegerConstant({spec::kI32}, {0})});
}

Result Squeeze(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const OperandInfo info = node.Info(x);
  Sizes axes;
  if (node.HasList("axes", 1)) {
    NNHAL_ASSIGN_OR_RETURN(axes, node.List("axes", 1));
  }
  if (axes.empty() ? !IsFullyKnown(info) : !node.HasRank(x)) return SqueezeAtRunTime(node, x, axes);
  NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputShape(0));
  if (axes.empty()) {
    std::erase(shape, Size(1));
    return node.Reshape(x, shape);
  }
  NNHAL_ASSIGN_OR_RETURN(const Sizes places, PlacesWithout(node, info.rank(), axes));
  if (!std::ranges::all_of(axes, &Size::known)) {
    const int64_t rank = info.rank() - std::ssize(axes);
    const OperandId sizes = node.Apply(built_in::kScatterNd,
                                       {node.Reshape(node.Vector(places), {info.rank(), 1}),
                                        node.Vector(shape), node.Vector({rank + 1})},
                                       Int32Tensor({rank + 1}));
    return ReshapeTo(node, x, node.Slice(sizes, 0, 1, rank), rank);
  }
  Sizes kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!places[axis].Is(0)) {
      kept.push_back(shape[axis]);
    } else if (shape[axis].value.value_or(1) != 1) {
      return InvalidArgument("axis ", axis, " of ", ShapeText(info.dimensions), " is not 1");
    }
  }
  // Unlike RESHAPE, it needs no size at run time, and checks those that it removes.
  if (IsFullyKnown(info)) return node.Reshape(x, kept);
  return node.Apply(kSqueeze, {x, node.Vector(axes)}, Shaped(info, kept));
}

// Inserting from both ends inward puts each axis in its place, whatever the rank.
Result UnsqueezeAtRunTime(Emitter& to, OperandId x, Dimensions axes) {
  const auto depth = [](int64_t axis) { return axis < 0 ? -(axis + 1) : axis; };
  std::ranges::sort(axes, {}, depth);
  if (depth(axes.back()) >= kMaxRank) return InvalidArgument("there is no axis ", axes.back());
  if (std::ranges::min(axes) < 0 && std::ranges::max(axes) >= 0) {
    return Unsupported("axes from both ends need a rank that is known before a run");
  }
  for (const int64_t axis : axes) x = to.Apply(kExpandDims, {x, static_cast<int32_t>(axis)});
  return x;
}

Result Unsqueeze(NodeLowering& node) {
  OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const Sizes axes, node.List("axes", 1));
  if (axes.empty()) return x;
  if (!node.HasRank(x)) {
    NNHAL_ASSIGN_OR_RETURN(const Dimensions known, node.Known(axes, "the axes or the rank"));
    return UnsqueezeAtRunTime(node, x, known);
  }
  const OperandInfo info = node.Info(x);
  const int64_t rank = info.rank() + std::ssize(axes);
  NNHAL_ASSIGN_OR_RETURN(const Sizes places, PlacesWithout(node, rank, axes));
  if (!std::ranges::all_of(axes, &Size::known)) {
    Sizes sizes = node.Shape(x);
    sizes.insert(sizes.begin(), 1);
    return ReshapeTo(node, x, node.Gather(node.Vector(sizes), 0, node.Vector(places)), rank);
  }
  Sizes shape(info.dimensions.begin(), info.dimensions.end());
  for (int32_t axis = 0; axis < rank; ++axis) {
    if (!places[axis].Is(0)) continue;
    shape.insert(shape.begin() + axis, 1);
    x = IsFullyKnown(info) ? node.Reshape(x, shape) : node.Apply(kExpandDims, {x, axis});
  }
  return x;
}

Result Transpose(NodeLowering& node) {
  const OperandId x = node.Input(0);
  if (!node.HasRank(x) && !node.Has("perm")) {
    return node.Apply(kTranspose, {x, node.builder().Omitted(Int32Tensor({}))});
  }
  Dimensions reversed(node.Info(x).rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Dimensions given = node.Ints("perm", reversed);
  if (given.size() > kMaxRank || (node.HasRank(x) && given.size() != reversed.size())) {
    return InvalidArgument("perm has ", given.size(), " axes, and the input ", reversed.size());
  }
  NNHAL_ASSIGN_OR_RETURN(const Dimensions order, node.Axes(given, static_cast<int>(given.size())));
  return MoveElements(node, x, [&](OperandId y) { return node.Transpose(y, order); });
}

// NNAPI's operations have only the order DCR, and few types.
template <OperationType kType>
Result MoveBlocks(NodeLowering& node) {
  const OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 4, 4));
  const int64_t side = node.Int("blocksize");
  if (side < 1 || side > kMaxDimension / side) return InvalidArgument("blocksize cannot be ", side);
  const bool is_depth_first = node.Choice("mode", {"DCR", "CRD"}) == "DCR";
  if (is_depth_first && (node.Info(x).type == spec::kF32 || node.Info(x).type == spec::kF16)) {
    return node.Apply(kType, {x, static_cast<int32_t>(side), /*use_nchw=*/true});
  }
  const auto divided = [&](const Size& size, int64_t divisor) {
    if (size.value.value_or(0) % divisor != 0) {
      node.Fail(InvalidArgument("blocks of ", side, " do not fit ", node.Info(x)));
    }
    return node.Combine(kDiv, size, divisor);
  };
  const auto times = [&](const Size& size, int64_t factor) {
    return node.Combine(kMul, size, factor);
  };
  const Size& batches = shape[0];
  if (kType == kDepthToSpace) {
    const Size depth = divided(shape[1], side * side);
    const OperandId blocks =
        is_depth_first
            ? node.Transpose(node.Reshape(x, {batches, side, side, depth, shape[2], shape[3]}),
                             {0, 3, 4, 1, 5, 2})
            : node.Transpose(node.Reshape(x, {batches, depth, side, side, shape[2], shape[3]}),
                             {0, 1, 4, 2, 5, 3});
    return node.Reshape(blocks, {batches, depth, times(shape[2], side), times(shape[3], side)});
  }
  const Size height = divided(shape[2], side);
  const Size width = divided(shape[3], side);
  const OperandId blocks =
      node.Transpose(node.Reshape(x, {batches, shape[1], height, side, width, side}),
                     is_depth_first ? Dimensions{0, 3, 5, 1, 2, 4} : Dimensions{0, 1, 3, 5, 2, 4});
  return node.Reshape(blocks, {batches, times(shape[1], side * side), height, width});
}

// `shape` is what is known of the result's.
OperandId Repeat(Emitter& to, OperandId x, const Sizes& multiples, const Sizes& shape) {
  if (std::ranges::all_of(multiples, [](const Size& size) { return size.Is(1); })) return x;
  return MoveElements(to, x, [&](OperandId y) {
    return to.Apply(kTile, {y, to.Vector(multiples)}, Shaped(to.Info(y), shape));
  });
}

Result Tile(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputShape(0));
  NNHAL_ASSIGN_OR_RETURN(const Sizes multiples, node.InputSizes(1));
  if (multiples.size() != shape.size()) {
    return InvalidArgument("needs ", Counted(std::ssize(shape), "repeat"), ", got ",
                           multiples.size());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = node.Combine(kMul, shape[axis], multiples[axis]);
  }
  return Repeat(node, node.Input(0), multiples, shape);
}

// Either side may have the 1. Sizes that do not broadcast get the multiple -1, which fails the run.
Result Expand(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Sizes own, node.InputShape(0));
  NNHAL_ASSIGN_OR_RETURN(Sizes wanted, node.InputSizes(1));
  if (wanted.size() > kMaxRank) return InvalidArgument("the rank is above the limit of ", kMaxRank);
  OperandId x = node.Input(0);
  if (own.size() < wanted.size()) {
    own.insert(own.begin(), wanted.size() - own.size(), 1);
    x = node.Reshape(x, own);
  }
  wanted.insert(wanted.begin(), own.size() - wanted.size(), 1);
  Sizes multiples = wanted;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis].Is(1)) continue;
    const Size repeated = node.Choose(kEqual, own[axis], 1, wanted[axis], -1);
    const Size unless_equal = node.Choose(kEqual, wanted[axis], 1, 1, repeated);
    multiples[axis] = node.Choose(kEqual, wanted[axis], own[axis], 1, unless_equal);
    if (multiples[axis].Is(-1)) {
      return InvalidArgument("axis ", axis, " of ", node.Info(x), " does not broadcast to ",
                             wanted[axis].value.value_or(0));
    }
  }
  return Repeat(node, x, multiples, node.Broadcast(own, wanted));
}

constexpr OperatorRule kRules[] = {
    {"DepthToSpace", MoveBlocks<kDepthToSpace>, 1, 0, "blocksize mode"},
    {"Expand", Expand, 2},
    {"Flatten", Flatten, 1, 0, "axis"},
    {"Reshape", Reshape, 2, 0, "allowzero"},
    {"SpaceToDepth", MoveBlocks<kSpaceToDepth>, 1, 0, "blocksize mode"},
    {"Squeeze", Squeeze, 1, 1, "axes"},
    {"Tile", Tile, 2},
    {"Transpose", Transpose, 1, 0, "perm"},
    {"Unsqueeze", Unsqueeze, 1, 1, "axes"},
};

}  // namespace

std::span<const OperatorRule> ReshapingOperators() { return kRules; }

}  // namespace nnhal::onnx
