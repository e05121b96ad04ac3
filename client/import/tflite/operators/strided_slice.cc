#include "client/import/tflite/operators/strided_slice.h"

#include <algorithm>

namespace nnhal::tflite {
namespace {

using enum OperationType;

// What is taken along one axis of the input. A bound that is left out is the edge.
struct AxisRange {
  std::optional<Size> begin;
  std::optional<Size> end;
  Size stride = 1;
  bool is_index = false;  // Only `begin` counts, and the axis vanishes.

  bool IsWhole() const { return !is_index && (!begin || begin->Is(0)) && !end && stride.Is(1); }
};

constexpr int kNewAxis = -1;

struct Subscript {
  std::vector<AxisRange> ranges;  // By axis of the input.
  std::vector<int> result_axes;   // Each is an axis of the input, or kNewAxis.
};

// A negative index counts from the end.
Size FromFront(Emitter& to, const Size& index, const Size& size) {
  if (index.value) return *index.value < 0 ? to.Combine(kAdd, index, size) : index;
  return to.Choose(kLess, index, 0, to.Combine(kAdd, index, size), index);
}

// The end that lies `offset` from where a range really starts, in an axis of `size`.
Size EndAtOffset(Emitter& to, const AxisRange& range, const Size& offset, const Size& size) {
  const auto clamp = [&](const Size& x, const Size& least, const Size& most) {
    return to.Combine(kMinimum, to.Combine(kMaximum, x, least), most);
  };
  const auto by_direction = [&](const Size& forward, const Size& backward) {
    return to.Choose(kGreater, range.stride, 0, forward, backward);
  };
  const Size last = to.Combine(kSub, size, 1);
  Size start = by_direction(0, last);
  if (range.begin) {
    const Size least = by_direction(0, -1);
    const Size most = by_direction(size, last);
    start = clamp(FromFront(to, *range.begin, size), least, most);
  }
  const Size end = to.Combine(kAdd, start, clamp(offset, to.Combine(kSub, 0, size), size));
  // An end before the front must still be there once it has been counted from the back.
  return FromFront(to, end, to.Combine(kSub, 0, size));
}

absl::StatusOr<Subscript> ReadSubscript(NodeLowering& node, int rank) {
  const Options& options = node.options();
  const Sizes begins = node.Elements(node.Input(1));
  const Sizes ends = node.Elements(node.Input(2));
  const Sizes strides = node.Elements(node.Input(3));
  const auto count = static_cast<int>(begins.size());
  if (ends.size() != begins.size() || strides.size() != begins.size() || count > kMaxRank) {
    return InvalidArgument("begin, end and strides need one length of at most ", kMaxRank);
  }
  Subscript subscript;
  const auto add = [&](const AxisRange& range) {
    if (!range.is_index) subscript.result_axes.push_back(static_cast<int>(subscript.ranges.size()));
    subscript.ranges.push_back(range);
  };
  const auto has = [](int32_t mask, int i) { return (mask >> i & 1) != 0; };
  for (int i = 0; i < count; ++i) {
    if (has(options.ellipsis_mask, i)) {
      int later = 0;
      for (int j = i + 1; j < count; ++j) later += has(options.new_axis_mask, j) ? 0 : 1;
      while (std::ssize(subscript.ranges) + later < rank) add({});
    } else if (has(options.new_axis_mask, i)) {
      subscript.result_axes.push_back(kNewAxis);
    } else {
      AxisRange range = {.stride = strides[i], .is_index = has(options.shrink_mask, i)};
      if (!has(options.begin_mask, i)) range.begin = begins[i];
      if (!has(options.end_mask, i)) range.end = ends[i];
      add(range);
    }
  }
  while (std::ssize(subscript.ranges) < rank) add({});
  if (std::ssize(subscript.ranges) == rank) return subscript;
  return InvalidArgument("it names ", subscript.ranges.size(), " axes of ", rank);
}

// Where a bound of a forward range lies in an axis of `size`, if that is known now.
std::optional<int64_t> Place(const std::optional<Size>& bound, int64_t edge, int64_t size) {
  if (!bound) return edge;
  if (!bound->value) return std::nullopt;
  return std::clamp<int64_t>(*bound->value + (*bound->value < 0 ? size : 0), 0, size);
}

// Keeps the rank. It uses SLICE where it can, which takes more types and is simpler to run.
OperandId TakeRanges(Emitter& to, OperandId x, const std::vector<AxisRange>& ranges) {
  if (std::ranges::all_of(ranges, &AxisRange::IsWhole) || !to.status().ok()) return x;
  OperandInfo result = to.Info(x).WithShape(to.Info(x).dimensions);
  Sizes firsts(ranges.size(), 0);
  Sizes sizes(ranges.size(), -1);
  bool is_plain = true;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const AxisRange& range = ranges[axis];
    if (range.IsWhole()) continue;
    const int64_t size = std::exchange(result.dimensions[axis], 0);
    const std::optional<int64_t> first = Place(range.begin, 0, size);
    const std::optional<int64_t> end = Place(range.end, size, size);
    if (size > 0 && first && end && range.stride.Is(1)) {
      firsts[axis] = *first;
      sizes[axis] = result.dimensions[axis] = std::max<int64_t>(*end - *first, 0);
    } else {
      is_plain = false;
    }
  }
  if (is_plain) return to.Apply(kSlice, {x, to.Vector(firsts), to.Vector(sizes)}, result);
  Sizes begins;
  Sizes ends;
  Sizes strides;
  int32_t begin_mask = 0;
  int32_t end_mask = 0;
  for (const AxisRange& range : ranges) {
    begin_mask |= range.begin ? 0 : 1 << strides.size();
    end_mask |= range.end ? 0 : 1 << strides.size();
    begins.push_back(range.begin.value_or(0));
    ends.push_back(range.end.value_or(0));
    strides.push_back(range.stride);
  }
  return to.Apply(kStridedSlice,
                  {x, to.Vector(begins), to.Vector(ends), to.Vector(strides), begin_mask, end_mask,
                   /*shrink_axis_mask=*/0},
                  result);
}

// A slice of a shape is taken element by element, so that what is known of it is not lost.
std::optional<Sizes> SliceOfSizes(NodeLowering& node, const Subscript& subscript) {
  const OperandInfo info = node.Info(node.Input(0));
  const int64_t size = info.element_count();
  if (!IsIndex(info.type) || subscript.ranges.size() != 1 || size < 1 || size > kMaxRank) {
    return std::nullopt;
  }
  const AxisRange& range = subscript.ranges[0];
  const std::optional<int64_t> first = Place(range.begin, 0, size);
  const std::optional<int64_t> end =
      range.is_index ? first.value_or(0) + 1 : Place(range.end, size, size);
  if (!first || !end || *end < *first || *end > size || !range.stride.Is(1)) return std::nullopt;
  const Sizes elements = node.Elements(node.Input(0));
  if (std::ssize(elements) != size) return std::nullopt;
  return Sizes(elements.begin() + *first, elements.begin() + *end);
}

}  // namespace

absl::Status LowerStridedSlice(NodeLowering& node) {
  const Sizes shape = node.InputShape(0);
  NNHAL_ASSIGN_OR_RETURN(Subscript subscript, ReadSubscript(node, std::ssize(shape)));
  for (size_t axis = 0; node.options().end_is_offset && axis < shape.size(); ++axis) {
    AxisRange& range = subscript.ranges[axis];
    if (range.end && !range.is_index) range.end = EndAtOffset(node, range, *range.end, shape[axis]);
  }
  OperandId x = node.Input(0);
  if (const std::optional<Sizes> elements = SliceOfSizes(node, subscript)) {
    x = node.Vector(*elements, node.Info(x).type);
  } else {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      AxisRange& range = subscript.ranges[axis];
      if (!range.is_index) continue;
      // To GATHER an index is data, so a loop that steps through one is compiled only once.
      const Size index = FromFront(node, range.begin.value_or(0), shape[axis]);
      x = index.known() ? node.Slice(x, axis, index, 1)
                        : node.Gather(x, axis, node.Vector({index}));
      range = {};
    }
    x = TakeRanges(node, x, subscript.ranges);
  }
  if (subscript.result_axes.size() == shape.size() &&
      std::ranges::count(subscript.result_axes, kNewAxis) == 0) {
    return node.Yield(x);
  }
  const Sizes taken = node.Shape(x);
  NNHAL_RETURN_IF_ERROR(node.status());
  Sizes result;
  for (const int axis : subscript.result_axes) result.push_back(axis == kNewAxis ? 1 : taken[axis]);
  return node.Yield(node.Reshape(x, result));
}

}  // namespace nnhal::tflite
