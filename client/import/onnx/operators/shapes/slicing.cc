// The operators that cut a tensor apart along its axes, or join several.
#include <algorithm>

#include "client/import/common/known_elements.h"
#include "client/import/onnx/operators/shapes/family.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::MoveElements;

// Those of the parts of a short list, in order.
std::optional<Sizes> JoinedElements(Emitter& to, const std::vector<OperandId>& parts) {
  Sizes elements;
  for (const OperandId part : parts) {
    if (to.IsEmpty(part)) continue;
    const OperandInfo info = to.Info(part);
    if (!importer::IsList(to, part) || info.rank() != 1 || info.type != to.Info(parts[0]).type ||
        std::ssize(elements) + info.element_count() > importer::kLongestList) {
      return std::nullopt;
    }
    std::ranges::copy(to.Elements(part), std::back_inserter(elements));
  }
  return elements.empty() ? std::nullopt : std::optional(elements);
}

Result Concat(NodeLowering& node) {
  const std::vector<OperandId> parts = node.AllInputs();
  int rank = 0;
  for (const OperandId part : parts) rank = std::max(rank, node.Info(part).rank());
  const int64_t given = node.Int("axis");
  if (rank == 0 && !node.HasRank(parts[0])) rank = given >= 0 ? kMaxRank : node.Rank(parts[0]);
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(given, rank));
  const OperandInfo encoding = node.Encoding(parts[0]);
  for (const OperandId part : parts) {
    if (node.Info(part).type != encoding.type) return InvalidArgument("its inputs' types differ");
  }
  if (const auto elements = JoinedElements(node, parts))
    return node.Vector(*elements, encoding.type);
  return node.Concatenate(parts, axis, encoding);
}

absl::StatusOr<Sizes> SizesOfParts(NodeLowering& node, const Size& whole) {
  const auto count = static_cast<int64_t>(node.output_count());
  if (!node.HasList("split", 1)) {  // The last part is the smaller one.
    const Size size =
        node.Combine(kAdd, node.Combine(kDiv, node.Combine(kSub, whole, 1), count), 1);
    Sizes sizes(count, size);
    sizes.back() = node.Combine(kSub, whole, node.Combine(kMul, size, count - 1));
    return sizes;
  }
  NNHAL_ASSIGN_OR_RETURN(Sizes sizes, node.List("split", 1));
  if (std::ssize(sizes) == count) return sizes;
  return InvalidArgument("needs ", Counted(std::ssize(sizes), "output"), ", got ", count);
}

Result SplitEvenly(NodeLowering& node, int axis) {
  const OperandId x = node.Input(0);
  const auto count = static_cast<int32_t>(node.output_count());
  const std::vector<OperandId> parts =
      node.ApplyMany(kSplit, {x, axis, count}, std::vector(count, node.Encoding(x)));
  for (size_t i = 1; i < parts.size(); ++i) node.Yield(i, parts[i]);
  return parts[0];
}

Result Split(NodeLowering& node) {
  const OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputShape(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", 0), node.Rank(x)));
  const auto count = static_cast<int64_t>(node.output_count());
  if (node.Int("num_outputs", count) != count) {
    return InvalidArgument("needs ", node.Int("num_outputs"), " outputs, got ", count);
  }
  const Size whole = shape[axis];
  const bool is_followed = node.IsConstant(x) || importer::IsPartlyKnown(node, x);
  const bool must_be_even = !node.HasList("split", 1) && node.opset() < 18;
  if (must_be_even && (!is_followed || whole.value.value_or(0) % count != 0)) {
    return SplitEvenly(node, axis);
  }
  NNHAL_ASSIGN_OR_RETURN(const Sizes sizes, SizesOfParts(node, whole));
  Sizes ends;
  for (const Size& size : sizes) {
    if (size.value.value_or(0) < 0) return InvalidArgument("a part cannot have size ", *size.value);
    ends.push_back(ends.empty() ? size : node.Combine(kAdd, ends.back(), size));
    NNHAL_RETURN_IF_ERROR(node.status());
  }
  if (whole.known() && ends.back().known()) {
    if (whole != ends.back()) {
      return InvalidArgument("the parts add up to ", *ends.back().value, ", not to ", *whole.value);
    }
    if (!is_followed && std::ranges::count(sizes, sizes[0]) == count)
      return SplitEvenly(node, axis);
  }
  for (int64_t i = 0; i < count && node.status().ok(); ++i) {
    Size size = sizes[i];
    // If the parts do not add up, the last has an impossible size, or not the declared one.
    if (i == count - 1 && node.HasList("split", 1) && whole != ends.back()) {
      size = size.value > 0 ? -1 : node.Choose(kEqual, whole, ends.back(), size, -2);
    }
    const Size begin = i == 0 ? 0 : ends[i - 1];
    const OperandId part =
        MoveElements(node, x, [&](OperandId y) { return node.Slice(y, axis, begin, size); });
    shape[axis] = sizes[i];
    if (part.index != x.index) node.builder().Declare(part, Declared(shape));
    node.Yield(i, part);
  }
  return OperandId();
}

// No axis is longer than int32 counts, and NNAPI's operation takes no more.
Sizes Saturated(Sizes sizes) {
  for (Size& size : sizes) {
    if (size.value) size = std::clamp<int64_t>(*size.value, -INT32_MAX, INT32_MAX);
  }
  return sizes;
}

// STRIDED_SLICE has Python's rules.
Result Slice(NodeLowering& node) {
  const OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0));
  NNHAL_ASSIGN_OR_RETURN(Sizes begins, node.List("starts", 1));
  NNHAL_ASSIGN_OR_RETURN(Sizes ends, node.List("ends", 2));
  Sizes axes = FirstAxes(std::ssize(begins));
  Sizes steps(begins.size(), 1);
  if (node.HasList("axes", 3)) {
    NNHAL_ASSIGN_OR_RETURN(axes, node.List("axes", 3));
  }
  const size_t rank = shape.size();
  if (node.HasInput(4)) {
    NNHAL_ASSIGN_OR_RETURN(steps, node.InputSizes(4));
  }
  const bool has_unit_steps = std::ranges::count(steps, Size(1)) == std::ssize(steps);
  NNHAL_ASSIGN_OR_RETURN(begins, SetAxes(node, Sizes(rank, 0), axes, Saturated(begins)));
  NNHAL_ASSIGN_OR_RETURN(ends, SetAxes(node, Sizes(rank, INT32_MAX), axes, Saturated(ends)));
  NNHAL_ASSIGN_OR_RETURN(steps, SetAxes(node, Sizes(rank, 1), axes, Saturated(steps)));
  if (has_unit_steps) steps.assign(rank, 1);

  Dimensions result = Declared(shape).dimensions;
  bool takes_all = true;
  for (size_t axis = 0; axis < rank; ++axis) {
    const bool reaches_end = ends[axis].value >= shape[axis].value.value_or(INT32_MAX);
    if (begins[axis].Is(0) && reaches_end && steps[axis].Is(1)) continue;
    takes_all = false;
    result[axis] = 0;
    // Unlike in Python, a start before the first element is that element, also going backwards.
    if (!node.IsNonNegative(steps[axis]) && node.BoundsOf(begins[axis]).least < -1) {
      begins[axis] = node.Combine(kMaximum, begins[axis], node.Combine(kSub, 0, shape[axis]));
    }
  }
  if (takes_all) return x;
  return MoveElements(node, x, [&](OperandId y) {
    return node.Apply(kStridedSlice,
                      {y, node.Vector(begins), node.Vector(ends), node.Vector(steps), 0, 0, 0},
                      node.Info(y).WithShape(result));
  });
}

constexpr OperatorRule kRules[] = {
    {"Concat", Concat, 1, kAnyNumber, "axis"},
    {"Slice", Slice, 1, 4, "axes ends starts"},
    {"Split", Split, 1, 1, "axis num_outputs split"},
};

}  // namespace

std::span<const OperatorRule> SlicingOperators() { return kRules; }

}  // namespace nnhal::onnx
