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

// If not, a list of sizes leaves the rank open.
bool HasKnownLength(NodeLowering& node, size_t i) { return IsFullyKnown(node.Info(node.Input(i))); }

// It needs no rank.
OperandId ShapeTensor(Emitter& to, OperandId x) {
  return to.Apply(built_in::kShape, {x}, Int32Tensor({0}));
}

OperandId RankAtRunTime(Emitter& to, OperandId x) { return ShapeTensor(to, ShapeTensor(to, x)); }

// The option `axis`, counted from the front, of a result with `added` more axes than input 0.
OperandOrScalar AxisAtRunTime(NodeLowering& node, int added) {
  const int32_t axis = node.options().axis;
  if (axis >= 0) return axis;
  return node.Parameter(node.Combine(kAdd, RankAtRunTime(node, node.Input(0)), axis + added));
}

// Counted from the front. One that is out of range stays so, if only a run gives it.
Size FromFront(Emitter& to, const Size& axis, int rank) {
  if (!axis.value) return to.Choose(kLess, axis, 0, to.Combine(kAdd, axis, rank), axis);
  const absl::StatusOr<int> normalized = NormalizeAxis("axis", *axis.value, rank);
  if (!normalized.ok()) to.Fail(normalized.status());
  return normalized.value_or(0);
}

// Inference cannot see through a computed shape. The file's shape is believed if it has room for
// exactly the input's elements, and the driver checks it against the real one.
Dimensions PlausibleOutputShape(NodeLowering& node) {
  const absl::StatusOr<OperandInfo> output = DescribeTensor(node.OutputTensor());
  const bool fits = output.ok() && SignatureOf(node.OutputTensor()).empty() &&
                    output->element_count() == node.Info(node.Input(0)).element_count();
  return fits && !output->is_exact ? output->dimensions : Dimensions();
}

// The new shape is a second input if that is a vector, and otherwise an option.
absl::Status Reshape(NodeLowering& node) {
  const std::vector<int32_t>& option = node.options().new_shape;
  Sizes shape(option.begin(), option.end());
  if (option == std::vector<int32_t>{0}) shape.clear();  // How old files spell a scalar.
  if (node.HasInput(1) && node.InputTensor(1).shape.size() == 1) {
    if (!HasKnownLength(node, 1)) return node.Emit(built_in::General(kReshape), node.AllInputs());
    shape = SizesIn(node, 1);
  }
  const OperandId result = node.Reshape(node.Input(0), shape);
  node.builder().Declare(result, PlausibleOutputShape(node));
  return node.Yield(result);
}

// Only a run knows the result's rank.
OperandId SqueezeAtRunTime(NodeLowering& node, OperandId x, Sizes axes) {
  const auto squeeze = [&](OperandId y, const OperandInfo& output) {
    const OperandId listed =
        axes.empty() ? node.builder().Omitted(Int32Tensor({})) : node.Vector(axes);
    return node.Apply(kSqueeze, {y, listed}, output);
  };
  const auto is_kept = [](int64_t size) { return size > 1; };
  const OperandInfo output = node.OutputInfoOrScalar();
  if (output.is_exact || std::ranges::any_of(node.Info(x).dimensions, is_kept)) {
    return squeeze(x, output);
  }
  for (Size& axis : axes) axis = node.Combine(kAdd, axis, axis.value >= 0 ? 1 : 0);
  return FirstItem(node, squeeze(node.Apply(kPack, {0, x, x}), output));
}

absl::Status Squeeze(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const std::vector<int32_t>& axes = node.options().squeezed_axes;
  if (axes.empty() ? !IsFullyKnown(node.Info(x)) : !node.HasRank(x)) {
    return node.Yield(SqueezeAtRunTime(node, x, {axes.begin(), axes.end()}));
  }
  const Sizes input = node.Shape(x);
  std::vector<bool> listed(input.size());
  for (const int32_t value : axes) {
    NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis("axis", value, std::ssize(input)));
    listed[axis] = true;
  }
  Sizes shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (axes.empty() ? !input[axis].Is(1) : !listed[axis]) shape.push_back(input[axis]);
  }
  // Unlike RESHAPE, it needs no size at run time, and checks those that it removes.
  if (!IsFullyKnown(node.Info(x))) {
    return node.Yield(node.Apply(kSqueeze, {x, node.Vector({axes.begin(), axes.end()})},
                                 Shaped(node.Info(x), shape)));
  }
  return node.Yield(node.Reshape(x, shape));
}

absl::Status ExpandDimensions(NodeLowering& node) {
  const Size given = node.SizeInput(1);
  const OperandId x = node.Input(0);
  if (!given.value || !IsFullyKnown(node.Info(x))) {
    const int rank = node.HasRank(x) ? node.Rank(x) + 1 : 0;
    return node.Yield(node.Apply(kExpandDims, {x, node.Parameter(given)},
                                 node.Info(x).WithShape(Dimensions(rank, 0))));
  }
  Sizes shape = node.Shape(x);
  NNHAL_ASSIGN_OR_RETURN(const int axis,
                         NormalizeAxis("axis", *given.value, std::ssize(shape) + 1));
  shape.insert(shape.begin() + axis, 1);
  return node.Yield(node.Reshape(x, shape));
}

// As the output's type has it.
absl::Status YieldSizes(NodeLowering& node, const Sizes& sizes) {
  return node.Yield(node.Vector(sizes, node.OutputInfo().type));
}

absl::Status ShapeOf(NodeLowering& node) {
  if (!node.InputHasRank(0)) return node.YieldNumber(ShapeTensor(node, node.Input(0)));
  return YieldSizes(node, node.InputShape(0));
}

absl::Status RankOf(NodeLowering& node) {
  const OperandId x = node.Input(0);
  return node.Yield(node.HasRank(x) ? node.IntegerConstant(Int32Tensor({}), {node.Rank(x)})
                                    : node.Reshape(RankAtRunTime(node, x), {}));
}

absl::Status BroadcastShapesOf(NodeLowering& node) {
  const Sizes first = SizesIn(node, 0);
  return YieldSizes(node, node.Broadcast(first, SizesIn(node, 1)));
}

absl::Status BroadcastTo(NodeLowering& node) {
  const Sizes shape = SizesIn(node, 1);
  return node.Yield(node.BroadcastTo(node.Input(0), shape));
}

absl::Status Fill(NodeLowering& node) {
  if (!HasKnownLength(node, 0)) return node.Emit(built_in::General(kFill), node.AllInputs());
  const Sizes shape = SizesIn(node, 0);
  return node.Yield(node.BroadcastTo(node.Input(1), shape));
}

absl::Status ZerosLike(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const OperandId zero = node.Constant(node.OutputInfo(), {0});
  if (!node.HasRank(x)) return node.Emit(built_in::General(kFill), {ShapeTensor(node, x), zero});
  return node.Yield(node.BroadcastTo(zero, node.Shape(x)));
}

// Shapes are put together from integer scalars and short vectors. Taken element by element, what is
// known of them is not lost.
std::optional<Sizes> JoinedElements(NodeLowering& node, int most_rank) {
  Sizes elements;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const OperandId part = node.Input(i);
    const OperandInfo info = node.Info(part);
    if (!IsIndex(info.type) || info.type != node.OutputInfo().type || !IsFullyKnown(info) ||
        info.rank() > most_rank || std::ssize(elements) + info.element_count() > kMaxRank) {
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
  item = item.WithShape(item.dimensions);
  const std::optional<OperandId> index = to.NoteOn(begin[0].operand).successor_of;
  if (!index || to.Info(parts[1]) != item) return std::nullopt;
  const Sizes place = to.Elements(*index);
  if (place.size() != 1 || place[0].known() || place[0].operand.index != sizes[0].operand.index) {
    return std::nullopt;
  }
  begin[0] = place[0];
  return to.Apply(built_in::kUpdateSlice, {before[0], parts[1], to.Vector(begin)});
}

// Scalars are joined as if each had one axis.
absl::Status Concatenate(NodeLowering& node) {
  if (!node.InputHasRank(0)) {
    Emitter::Inputs inputs = node.AllInputs();
    inputs.push_back(AxisAtRunTime(node, 0));
    return node.Emit(inputs);
  }
  NNHAL_ASSIGN_OR_RETURN(
      const int axis, NormalizeAxis("axis", node.options().axis, std::max(node.InputRank(0), 1)));
  if (const auto elements = JoinedElements(node, 1)) return YieldSizes(node, *elements);
  std::vector<OperandId> parts = OperandsIn(node.AllInputs());
  for (OperandId& part : parts) {
    if (node.HasRankZero(part)) part = node.Reshape(part, {1});
  }
  if (const auto list = axis == 0 ? AsItemUpdate(node, parts) : std::nullopt)
    return node.Yield(*list);
  return node.Yield(node.Concatenate(parts, axis, node.OutputInfo()));
}

absl::Status Pack(NodeLowering& node) {
  Emitter::Inputs inputs = node.AllInputs();
  if (!node.InputHasRank(0)) {
    inputs.insert(inputs.begin(), AxisAtRunTime(node, 1));
    return node.Emit(inputs);
  }
  const int rank = node.InputRank(0);
  NNHAL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis("axis", node.options().axis, rank + 1));
  if (const auto elements = JoinedElements(node, 0)) return YieldSizes(node, *elements);
  inputs.insert(inputs.begin(), axis);
  Dimensions shape = node.Info(node.Input(0)).dimensions;
  NNHAL_RETURN_IF_ERROR(node.status());
  shape.insert(shape.begin() + axis, static_cast<int64_t>(node.input_count()));
  return node.Yield(node.Apply(kPack, inputs, node.OutputInfo().WithShape(shape)));
}

absl::Status Unpack(NodeLowering& node) {
  Sizes shape = node.InputShape(0);
  NNHAL_ASSIGN_OR_RETURN(const int axis,
                         NormalizeAxis("axis", node.options().axis, std::ssize(shape)));
  const auto count = static_cast<int64_t>(node.output_count());
  if (shape[axis].known() && !shape[axis].Is(count)) {
    return InvalidArgument("needs ", Counted(Declared(shape).dimensions[axis], "output"), ", got ",
                           count);
  }
  shape.erase(shape.begin() + axis);
  const std::optional<Sizes> elements = JoinedElements(node, 1);
  for (int64_t i = 0; i < count; ++i) {
    const OperandId part = elements && i < std::ssize(*elements)
                               ? node.Vector({(*elements)[i]}, node.OutputInfo().type)
                               : node.Slice(node.Input(0), axis, i, 1);
    NNHAL_RETURN_IF_ERROR(node.Yield(node.Reshape(part, shape), i));
  }
  return absl::OkStatus();
}

absl::Status Split(NodeLowering& node) {
  const OperandOrScalar axis = node.Parameter(node.SizeInput(0));
  return node.Emit({node.Input(1), axis, static_cast<int32_t>(node.output_count())});
}

// As Emitter::Slice, but a run may give the axis.
OperandId SliceAlong(Emitter& to, OperandId x, const Size& axis, const Size& begin,
                     const Size& size) {
  if (axis.value) return to.Slice(x, static_cast<int>(*axis.value), begin, size);
  Sizes begins;
  Sizes sizes;
  for (int i = 0; i < to.Rank(x); ++i) {
    begins.push_back(to.Choose(kEqual, axis, i, begin, 0));
    sizes.push_back(to.Choose(kEqual, axis, i, size, -1));
  }
  return to.Apply(kSlice, {x, to.Vector(begins), to.Vector(sizes)},
                  to.Info(x).WithShape(Dimensions(sizes.size(), 0)));
}

// One size may be -1, for what the others leave.
absl::Status SplitUnevenly(NodeLowering& node) {
  const Sizes shape = node.InputShape(0);
  const Size axis = FromFront(node, node.SizeInput(2), node.InputRank(0));
  NNHAL_RETURN_IF_ERROR(node.status());
  const Sizes sizes = SizesIn(node, 1);
  if (sizes.size() != node.output_count()) {
    return InvalidArgument("needs ", Counted(std::ssize(sizes), "output"), ", got ",
                           node.output_count());
  }
  Size rest =
      axis.value ? shape[*axis.value] : node.Gather(node.Vector(shape), 0, node.Vector({axis}));
  // It is 0, but an axis that is out of range must fail the run.
  Size begin = axis.value ? Size(0) : node.Combine(kMinimum, rest, 0);
  for (const Size& size : sizes) {
    if (!size.Is(-1)) rest = node.Combine(kSub, rest, size);
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    Size size = sizes[i].Is(-1) ? rest : sizes[i];
    if (!sizes[i].known()) {  // A -1 that comes at run time has made `rest` too large by 1.
      size = node.Choose(kLess, size, 0, node.Combine(kSub, rest, 1), size);
    }
    NNHAL_RETURN_IF_ERROR(node.Yield(SliceAlong(node, node.Input(0), axis, begin, size), i));
    begin = node.Combine(kAdd, begin, size);
  }
  return absl::OkStatus();
}

absl::Status Transpose(NodeLowering& node) {
  if (node.HasRankZero(node.Input(0))) return node.Yield(node.Input(0));
  if (!node.IsConstant(node.Input(1))) return Direct(node);
  NNHAL_ASSIGN_OR_RETURN(Dimensions order, node.Ints(1));
  const OperandId x = node.Input(0);
  Dimensions sizes = node.Info(x).dimensions;
  if (!node.HasRank(x)) sizes.resize(order.size());
  Dimensions shape;
  for (int64_t& axis : order) {
    NNHAL_ASSIGN_OR_RETURN(axis, NormalizeAxis("axis", axis, std::ssize(sizes)));
    shape.push_back(sizes[axis]);
  }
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
  for (const Size& axis : SizesIn(node, 1)) {
    x = node.Apply(kReverse, {x, node.Vector({FromFront(node, axis, node.Rank(x))})});
  }
  return node.Yield(x);
}

// NNAPI takes the value to pad with as a scalar operand, and the general operation as a tensor too.
absl::Status Pad(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const OperandInfo info = node.Info(x);
  const OperandInfo padded =
      info.WithDeclaredShape({Dimensions(info.rank(), 0), node.HasRankZero(x)});
  const OperandId paddings = node.Input(1);
  const OperandId given = node.HasInput(2) ? node.Input(2) : node.Scalar(x, info.zero_point);
  if (node.Info(given).type != info.type) {
    return InvalidArgument("the value to pad with must be ", info.type, ", got ",
                           node.Info(given).type);
  }
  const std::vector<double> values = node.Values(given).value_or(std::vector<double>());
  const bool is_8_bit = info.type == spec::kQU8 || info.type == spec::kQS8;
  OperandOrScalar value = node.Reinterpret(given, info);
  if (values.size() == 1 && (is_8_bit || info.type == spec::kF32 || info.type == spec::kF16)) {
    // PAD has no general form.
    const bool suits_nnapi = info.rank() >= 1 && info.rank() <= 4 &&
                             (node.IsConstant(paddings) ? node.IndexType(node.Elements(paddings))
                                                        : node.Info(paddings).type) == spec::kI32;
    if (values[0] == info.zero_point && suits_nnapi) {
      return node.YieldNumber(node.Apply(kPad, {x, paddings}, padded));
    }
    value = is_8_bit ? OperandOrScalar(RoundAndSaturate<int32_t>(values[0])) : values[0];
  }
  return node.YieldNumber(node.Apply(kPadV2, {x, paddings, value}, padded));
}

absl::Status Range(NodeLowering& node) {
  return node.Emit({node.ParameterInput(0), node.ParameterInput(1), node.ParameterInput(2)});
}

absl::Status MirrorPad(NodeLowering& node) {
  return node.Emit({node.Input(0), node.Input(1), node.options().mirror_mode});
}

constexpr OperatorRule kRules[] = {
    {"BROADCAST_ARGS", kMaximum, BroadcastShapesOf, 2},
    {"BROADCAST_TO", kTile, BroadcastTo, 2},
    {"CONCATENATION", kConcatenation, Concatenate, 1, kAnyNumber},
    {"DENSIFY", kCast, Densify},
    {"EXPAND_DIMS", kReshape, ExpandDimensions, 2},
    {"FILL", kTile, Fill, 2},
    {"MIRROR_PAD", kMirrorPad, MirrorPad, 2},
    {"PACK", kPack, Pack, 1, kAnyNumber},
    {"PAD", kPad, Pad, 2, 1},
    {"PADV2", kPadV2, Pad, 2, 1},
    {"RANGE", built_in::kRange, Range, 3},
    {"RANK", kRank, RankOf},
    {"RESHAPE", kReshape, Reshape, 1, 1},
    {"REVERSE_V2", kReverse, Reverse, 2},
    {"SHAPE", built_in::kShape, ShapeOf},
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
