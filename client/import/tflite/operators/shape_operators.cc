#include <algorithm>

#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/tensors.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

Sizes SizesIn(NodeLowering& node, size_t i) { return node.Elements(node.Input(i)); }

// Inference cannot see through a computed shape. The file's shape is believed if it has room for
// exactly the input's elements, and the driver checks it against the real one.
Dimensions PlausibleOutputShape(NodeLowering& node) {
  const absl::StatusOr<OperandInfo> output = DescribeTensor(node.OutputTensor());
  const bool fits = output.ok() && SignatureOf(node.OutputTensor()).empty() &&
                    output->element_count() == node.Info(node.Input(0)).element_count();
  return fits ? output->dimensions : Dimensions();
}

// The new shape is a second input if that is a vector, and otherwise an option.
absl::Status Reshape(NodeLowering& node) {
  const std::vector<int32_t>& option = node.options().new_shape;
  Sizes shape(option.begin(), option.end());
  if (option == std::vector<int32_t>{0}) shape.clear();  // How old files spell a scalar.
  if (node.HasInput(1) && node.InputTensor(1).shape.size() == 1) shape = SizesIn(node, 1);
  const OperandId result = node.Reshape(node.Input(0), shape);
  node.builder().Declare(result, PlausibleOutputShape(node));
  return node.Yield(result);
}

absl::Status Squeeze(NodeLowering& node) {
  const Sizes input = node.InputShape(0);
  std::vector<bool> listed(input.size());
  for (const int32_t value : node.options().squeezed_axes) {
    NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis("axis", value, std::ssize(input)));
    listed[axis] = true;
  }
  Sizes shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (node.options().squeezed_axes.empty() && !input[axis].known()) {
      return node.Emit({node.Input(0), node.builder().Omitted(Int32Tensor({}))});
    }
    const bool removed = node.options().squeezed_axes.empty() ? input[axis].Is(1) : listed[axis];
    if (!removed) shape.push_back(input[axis]);
  }
  return node.Yield(node.Reshape(node.Input(0), shape));
}

absl::Status ExpandDimensions(NodeLowering& node) {
  Sizes shape = node.InputShape(0);
  NNHAL_ASSIGN_OR_RETURN(const int32_t value, node.Int(1));
  NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis("axis", value, std::ssize(shape) + 1));
  shape.insert(shape.begin() + axis, 1);
  return node.Yield(node.Reshape(node.Input(0), shape));
}

absl::Status ShapeOf(NodeLowering& node) { return node.Yield(node.Vector(node.InputShape(0))); }

absl::Status RankOf(NodeLowering& node) { return node.Yield(node.Vector({node.InputRank(0)})); }

absl::Status BroadcastShapesOf(NodeLowering& node) {
  const Sizes first = SizesIn(node, 0);
  return node.Yield(node.Vector(node.Broadcast(first, SizesIn(node, 1))));
}

absl::Status BroadcastTo(NodeLowering& node) {
  const Sizes shape = SizesIn(node, 1);
  return node.Yield(node.BroadcastTo(node.Input(0), shape));
}

absl::Status Fill(NodeLowering& node) {
  const Sizes shape = SizesIn(node, 0);
  return node.Yield(node.BroadcastTo(node.Input(1), shape));
}

absl::Status ZerosLike(NodeLowering& node) {
  const Sizes shape = node.InputShape(0);
  return node.Yield(node.BroadcastTo(node.Constant(node.OutputInfo().WithShape({1}), {0}), shape));
}

// Shapes are put together from int32 scalars and short vectors. Taken element by element, what is
// known of them is not lost.
std::optional<Sizes> JoinedElements(NodeLowering& node, int most_rank) {
  Sizes elements;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const OperandId part = node.Input(i);
    const OperandInfo info = node.Info(part);
    if (info.type != spec::kI32 || node.InputRank(i) > most_rank ||
        (info.element_count() == 0 && !node.IsEmpty(part)) ||
        std::ssize(elements) + info.element_count() > kMaxRank) {
      return std::nullopt;
    }
    std::ranges::copy(node.Elements(part), std::back_inserter(elements));
  }
  return elements;
}

// The TensorFlow converter sets item i of a list by joining list[:i], the item and list[i + 1:].
// Those shapes change in each pass of a loop, and the shapes of UPDATE_SLICE do not.
std::optional<OperandId> AsItemUpdate(Emitter& to, const std::vector<OperandId>& parts) {
  if (parts.size() != 3) return std::nullopt;
  const std::vector<OperandId> before = to.NoteOn(parts[0]).sliced_from;
  const std::vector<OperandId> after = to.NoteOn(parts[2]).sliced_from;
  if (before.empty() || after.empty() || before[0].index != after[0].index) return std::nullopt;
  OperandInfo item = to.Info(before[0]);
  const Sizes sizes = to.Elements(before[2]);
  Sizes begin = to.Elements(after[1]);
  const auto all_are = [](const Sizes& list, int first, int64_t value) {
    return std::ssize(list) >= first &&
           std::all_of(list.begin() + first, list.end(),
                       [&](const Size& size) { return size.Is(value); });
  };
  if (item.rank() == 0 || !all_are(to.Elements(before[1]), 0, 0) || !all_are(sizes, 1, -1) ||
      !all_are(begin, 1, 0) || !all_are(to.Elements(after[2]), 0, -1)) {
    return std::nullopt;
  }
  item.dimensions[0] = 1;
  const std::optional<OperandId> index = to.NoteOn(begin[0].operand).successor_of;
  if (!index || index->index != sizes[0].operand.index || to.Info(parts[1]) != item) {
    return std::nullopt;
  }
  begin[0] = *index;
  return to.Apply(built_in::kUpdateSlice, {before[0], parts[1], to.Vector(begin)});
}

absl::Status Concatenate(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int axis,
                         NormalizeAxis("axis", node.options().axis, node.Rank(node.Input(0))));
  if (const auto elements = JoinedElements(node, 1)) return node.Yield(node.Vector(*elements));
  const std::vector<OperandId> parts = OperandsIn(node.AllInputs());
  if (const auto list = axis == 0 ? AsItemUpdate(node, parts) : std::nullopt)
    return node.Yield(*list);
  return node.Yield(node.Concatenate(parts, axis, node.OutputInfo()));
}

absl::Status Pack(NodeLowering& node) {
  const int rank = node.InputRank(0);
  NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis("axis", node.options().axis, rank + 1));
  if (const auto elements = JoinedElements(node, 0)) return node.Yield(node.Vector(*elements));
  Emitter::Inputs inputs = node.AllInputs();
  inputs.insert(inputs.begin(), axis);
  Dimensions shape = node.Info(node.Input(0)).dimensions;
  NNHAL_RETURN_IF_ERROR(node.status());
  shape.insert(shape.begin() + axis, static_cast<int64_t>(node.input_count()));
  const OperandId packed = node.Apply(kPack, inputs, node.OutputInfo().WithShape(shape));
  // Scalars are held as [1], so packing them gives one axis too many.
  return node.Yield(rank == 0 ? node.Reshape(packed, {-1}) : packed);
}

absl::Status Unpack(NodeLowering& node) {
  Sizes shape = node.InputShape(0);
  NNHAL_ASSIGN_OR_RETURN(const int axis,
                         NormalizeAxis("axis", node.options().axis, std::ssize(shape)));
  const auto count = static_cast<int64_t>(node.output_count());
  if (shape[axis].known() && !shape[axis].Is(count)) {
    return InvalidArgument("needs ", Counted(Declared(shape)[axis], "output"), ", got ", count);
  }
  shape.erase(shape.begin() + axis);
  const std::optional<Sizes> elements = JoinedElements(node, 1);
  for (int64_t i = 0; i < count; ++i) {
    const OperandId part = elements && i < std::ssize(*elements)
                               ? node.Vector({(*elements)[i]})
                               : node.Reshape(node.Slice(node.Input(0), axis, i, 1), shape);
    NNHAL_RETURN_IF_ERROR(node.Yield(part, i));
  }
  return absl::OkStatus();
}

absl::Status Split(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int32_t axis, node.Int(0));
  return node.Emit({node.Input(1), axis, static_cast<int32_t>(node.output_count())});
}

// One size may be -1, for what the others leave.
absl::Status SplitUnevenly(NodeLowering& node) {
  const Sizes shape = node.InputShape(0);
  NNHAL_ASSIGN_OR_RETURN(const int32_t value, node.Int(2));
  NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis("axis", value, std::ssize(shape)));
  const Sizes sizes = SizesIn(node, 1);
  if (sizes.size() != node.output_count()) {
    return InvalidArgument("needs ", Counted(std::ssize(sizes), "output"), ", got ",
                           node.output_count());
  }
  Size rest = shape[axis];
  for (const Size& size : sizes) {
    if (!size.Is(-1)) rest = node.Combine(kSub, rest, size);
  }
  Size begin = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    Size size = sizes[i].Is(-1) ? rest : sizes[i];
    if (!sizes[i].known()) {  // A -1 that comes at run time has made `rest` too large by 1.
      const OperandId is_rest = node.Binary(kLess, size.operand, node.Vector({0}));
      size = node.Select(is_rest, node.Vector({node.Combine(kSub, rest, 1)}), size.operand);
    }
    NNHAL_RETURN_IF_ERROR(node.Yield(node.Slice(node.Input(0), axis, begin, size), i));
    begin = node.Combine(kAdd, begin, size);
  }
  return absl::OkStatus();
}

absl::Status Transpose(NodeLowering& node) {
  if (node.InputBinding(0).is_scalar) return node.Yield(node.Input(0));
  if (!node.IsConstant(node.Input(1))) return Direct(node);
  const int rank = node.InputRank(0);
  NNHAL_ASSIGN_OR_RETURN(Dimensions order, node.Ints(1));
  Dimensions shape;
  for (int64_t& axis : order) {
    NNHAL_ASSIGN_OR_RETURN(axis, NormalizeAxis("axis", axis, rank));
    shape.push_back(node.Info(node.Input(0)).dimensions[axis]);
  }
  const OperandId x = node.Input(0);
  return node.Yield(node.Apply(kTranspose, {x, node.Vector({order.begin(), order.end()})},
                               node.Info(x).WithShape(shape)));
}

// A sparse constant is expanded as it is read.
absl::Status Densify(NodeLowering& node) {
  node.YieldBinding(node.InputBinding(0), 0);
  return absl::OkStatus();
}

absl::Status Tile(NodeLowering& node) {
  return node.IsEmpty(node.Input(1)) ? node.Yield(node.Input(0)) : Direct(node);
}

absl::Status Reverse(NodeLowering& node) {
  OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const Dimensions axes, node.Ints(1));
  for (const int64_t value : axes) {
    NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis("axis", value, node.Rank(x)));
    x = node.Apply(kReverse, {x, node.Vector({axis})});
  }
  return node.Yield(x);
}

// NNAPI takes the value to pad with as a scalar operand, which no operation can compute.
absl::Status PadWithTensor(NodeLowering& node) {
  const auto pad = [&](OperandId x) {
    const OperandInfo padded = node.Info(x).WithShape(Dimensions(node.Rank(x), 0));
    const OperandOrScalar zero = padded.type == spec::kI32 ? OperandOrScalar(0) : 0.0;
    return node.Apply(kPadV2, {x, node.Input(1), zero}, padded);
  };
  const OperandId x = node.Number(node.Input(0));
  const OperandId ones = node.BroadcastTo(node.Vector({1}), node.Shape(x));
  const OperandId is_inside = node.Convert(pad(ones), BoolTensor({}));
  const OperandId value = node.Reshape(node.Number(node.Input(2)), {1});
  return node.YieldNumber(node.Select(is_inside, pad(x), value));
}

absl::Status Pad(NodeLowering& node) {
  OperandId x = node.Input(0);
  const OperandInfo info = node.Info(x);
  const bool is_8_bit = info.type == spec::kQU8 || info.type == spec::kQS8;
  if (!is_8_bit) x = node.Number(x);
  double value = info.zero_point;
  if (node.HasInput(2)) {
    const auto values = node.Values(node.Input(2));
    if (!values) return PadWithTensor(node);
    if (values->size() != 1)
      return InvalidArgument("needs 1 value to pad with, got ", values->size());
    value = values->front() * (IsQuantized(info.type) && !is_8_bit ? info.scale : 1);
  }
  const bool is_int32 = node.Info(x).type == spec::kI32;
  if (value == info.zero_point && !is_int32 && info.rank() <= 4) {
    return node.YieldNumber(node.Apply(kPad, {x, node.Input(1)}));
  }
  const OperandOrScalar scalar =
      is_8_bit || is_int32 ? OperandOrScalar(RoundAndSaturate<int32_t>(value)) : value;
  return node.YieldNumber(node.Apply(kPadV2, {x, node.Input(1), scalar}));
}

absl::Status MirrorPad(NodeLowering& node) {
  return node.Emit({node.Input(0), node.Input(1), node.options().mirror_mode});
}

absl::Status MoveBlocks(NodeLowering& node) {
  return node.Emit({node.Input(0), node.options().block_size});
}

// The operands of SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND. A signal becomes an image of width 1.
struct Blocks {
  OperandId image;
  Sizes block;
  Sizes margins;
  bool is_signal = false;
};

absl::StatusOr<Blocks> ReadBlocks(NodeLowering& node) {
  Sizes shape = node.InputShape(0);
  Blocks blocks = {node.Input(0), SizesIn(node, 1), SizesIn(node, 2), shape.size() == 3};
  if (blocks.is_signal) {
    shape.insert(shape.begin() + 2, 1);
    blocks.image = node.Reshape(blocks.image, shape);
    blocks.block.emplace_back(1);
    blocks.margins.insert(blocks.margins.end(), {0, 0});
  }
  if (shape.size() == 4 && blocks.block.size() == 2 && blocks.margins.size() == 4) return blocks;
  return InvalidArgument("needs 1 or 2 spatial axes, with a block size and two margins for each");
}

absl::Status YieldBlocks(NodeLowering& node, const Blocks& blocks, OperandId image) {
  if (!blocks.is_signal) return node.Yield(image);
  const Sizes shape = node.Shape(image);
  NNHAL_RETURN_IF_ERROR(node.status());
  return node.Yield(node.Reshape(image, {shape[0], shape[1], shape[3]}));
}

absl::Status SpaceToBatch(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Blocks blocks, ReadBlocks(node));
  return YieldBlocks(node, blocks,
                     node.Apply(kSpaceToBatchNd,
                                {blocks.image, node.Vector(blocks.block),
                                 node.Reshape(node.Vector(blocks.margins), {2, 2})},
                                node.Info(blocks.image).WithShape({0, 0, 0, 0})));
}

// NNAPI's does not crop.
absl::Status BatchToSpace(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Blocks blocks, ReadBlocks(node));
  OperandId image = node.Apply(kBatchToSpaceNd, {blocks.image, node.Vector(blocks.block)},
                               node.Info(blocks.image).WithShape({0, 0, 0, 0}));
  const Sizes shape = node.Shape(image);
  NNHAL_RETURN_IF_ERROR(node.status());
  for (const int axis : {1, 2}) {
    const Size& before = blocks.margins[2 * axis - 2];
    const Size cropped = node.Combine(kAdd, before, blocks.margins[2 * axis - 1]);
    if (!cropped.Is(0))
      image = node.Slice(image, axis, before, node.Combine(kSub, shape[axis], cropped));
  }
  return YieldBlocks(node, blocks, image);
}

constexpr OperatorRule kRules[] = {
    {"BATCH_TO_SPACE_ND", kBatchToSpaceNd, BatchToSpace, 3},
    {"BROADCAST_ARGS", kMaximum, BroadcastShapesOf, 2},
    {"BROADCAST_TO", kTile, BroadcastTo, 2},
    {"CONCATENATION", kConcatenation, Concatenate, 1, kAnyNumber},
    {"DENSIFY", kCast, Densify},
    {"DEPTH_TO_SPACE", kDepthToSpace, MoveBlocks},
    {"EXPAND_DIMS", kReshape, ExpandDimensions, 2},
    {"FILL", kTile, Fill, 2},
    {"MIRROR_PAD", kMirrorPad, MirrorPad, 2},
    {"PACK", kPack, Pack, 1, kAnyNumber},
    {"PAD", kPad, Pad, 2, 1},
    {"PADV2", kPadV2, Pad, 2, 1},
    {"RANGE", built_in::kRange, Direct, 3},
    {"RANK", kRank, RankOf},
    {"RESHAPE", kReshape, Reshape, 1, 1},
    {"REVERSE_V2", kReverse, Reverse, 2},
    {"SHAPE", built_in::kShape, ShapeOf},
    {"SPACE_TO_BATCH_ND", kSpaceToBatchNd, SpaceToBatch, 3},
    {"SPACE_TO_DEPTH", kSpaceToDepth, MoveBlocks},
    {"SPLIT", kSplit, Split, 2, 0, kAnyNumber},
    {"SPLIT_V", kSlice, SplitUnevenly, 3, 0, kAnyNumber},
    {"SQUEEZE", kSqueeze, Squeeze},
    {"TILE", kTile, Tile, 2},
    {"TRANSPOSE", kTranspose, Transpose, 2},
    {"UNPACK", kSlice, Unpack, 1, 0, kAnyNumber},
    {"ZEROS_LIKE", kTile, ZerosLike},
};

}  // namespace

std::span<const OperatorRule> ShapeOperators() { return kRules; }

}  // namespace nnhal::tflite
