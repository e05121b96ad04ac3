// The operators that add elements at the ends of axes, or cut them off.
#include "hal/operations/general/padding.h"

#include <algorithm>

#include "client/import/common/margins.h"
#include "client/import/onnx/operators/shapes/family.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::AddMargins;
using importer::Margins;

// From all that goes before `axes`, and then all that goes after them.
absl::StatusOr<std::vector<Margins>> ReadMargins(NodeLowering& node, int rank) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes pads, node.List("pads", 1));
  Sizes axes = FirstAxes(rank);
  if (node.HasInput(3)) {
    NNHAL_ASSIGN_OR_RETURN(axes, node.InputSizes(3));
  }
  if (pads.size() != 2 * axes.size()) {
    return InvalidArgument("needs ", 2 * axes.size(), " pads, got ", pads.size());
  }
  const auto middle = pads.begin() + std::ssize(axes);
  const Sizes none(rank, 0);
  NNHAL_ASSIGN_OR_RETURN(const Sizes before, SetAxes(node, none, axes, {pads.begin(), middle}));
  NNHAL_ASSIGN_OR_RETURN(const Sizes after, SetAxes(node, none, axes, {middle, pads.end()}));
  std::vector<Margins> margins(rank);
  for (int axis = 0; axis < rank; ++axis) margins[axis] = {before[axis], after[axis]};
  return margins;
}

// For each place along a padded axis of `size`, the index that it copies.
OperandId Sources(Emitter& to, bool wraps, const Size& size, const Margins& margins) {
  const Size padded = to.Combine(kAdd, size, to.Combine(kAdd, margins.before, margins.after));
  const auto wide = [&](const Size& number) { return to.Vector({number}, spec::kI64); };
  const OperandId places = to.Binary(kSub, to.Iota(padded, spec::kI64), wide(margins.before));
  if (wraps) return to.Binary(built_in::kFloorMod, places, wide(size));
  const OperandId last = wide(to.Combine(kSub, size, 1));
  return to.Binary(kMinimum, WithScalar(to, kMaximum, places, 0), last);
}

// What a negative margin cuts off is not copied.
Result PadWithCopies(Emitter& to, OperandId x, std::string_view mode,
                     std::vector<Margins> margins) {
  std::vector<Margins> cuts;
  cuts.reserve(margins.size());
  Sizes paddings;
  for (auto& [before, after, stride] : margins) {
    cuts.push_back({to.Combine(kMinimum, before, 0), to.Combine(kMinimum, after, 0)});
    before = to.Combine(kMaximum, before, 0);
    after = to.Combine(kMaximum, after, 0);
    paddings.insert(paddings.end(), {before, after});
  }
  x = AddMargins(to, x, to.Scalar(x, 0), cuts);
  const Sizes shape = to.Shape(x);
  NNHAL_RETURN_IF_ERROR(to.status());
  const auto are_at_most = [&](int64_t most) {
    return std::ranges::all_of(paddings,
                               [&](const Size& size) { return to.BoundsOf(size).most <= most; });
  };
  if (are_at_most(0)) return x;
  if (mode == "reflect" || (mode == "edge" && are_at_most(1))) {
    Sizes padded = shape;
    for (size_t i = 0; i < paddings.size(); ++i) {
      padded[i / 2] = to.Combine(kAdd, padded[i / 2], paddings[i]);
    }
    return to.Apply(kMirrorPad,
                    {x, to.Reshape(to.Vector(paddings), {std::ssize(shape), 2}),
                     mode == "edge" ? PadMode::kSymmetric : PadMode::kReflect},
                    Shaped(to.Info(x), padded));
  }
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (margins[axis].before.Is(0) && margins[axis].after.Is(0)) continue;
    x = to.Gather(x, axis, Sources(to, mode == "wrap", shape[axis], margins[axis]));
  }
  return x;
}

Result Pad(NodeLowering& node) {
  const OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Margins> margins, ReadMargins(node, rank));
  const std::string_view mode = node.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant") return PadWithCopies(node, x, mode, margins);
  const OperandId value =
      node.HasInput(2) ? node.Reshape(node.Input(2), {}) : node.Scalar(x, node.Float("value", 0));
  return AddMargins(node, x, value, margins);
}

// Of an odd difference, the greater half is at the end.
Result CenterCropPad(NodeLowering& node) {
  const OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0));
  NNHAL_ASSIGN_OR_RETURN(const Sizes given, node.InputSizes(1));
  const Dimensions listed = node.Ints("axes", Dimensions());
  const Sizes axes =
      node.Has("axes") ? Sizes(listed.begin(), listed.end()) : FirstAxes(node.Rank(x));
  NNHAL_ASSIGN_OR_RETURN(const Sizes wanted, SetAxes(node, shape, axes, given));
  std::vector<Margins> margins(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (wanted[axis].value.value_or(0) < 0) return InvalidArgument("a size cannot be negative");
    const Size added = node.Combine(kSub, wanted[axis], shape[axis]);
    const Size before = node.Combine(built_in::kTruncateDiv, added, 2);
    margins[axis] = {before, node.Combine(kSub, added, before)};
  }
  const OperandId result = AddMargins(node, x, node.Scalar(x, 0), margins);
  if (result.index != x.index) node.builder().Declare(result, Declared(wanted));
  return result;
}

constexpr OperatorRule kRules[] = {
    {"CenterCropPad", CenterCropPad, 2, 0, "axes"},
    {"Pad", Pad, 1, 3, "mode pads value"},
};

}  // namespace

std::span<const OperatorRule> PaddingOperators() { return kRules; }

}  // namespace nnhal::onnx
