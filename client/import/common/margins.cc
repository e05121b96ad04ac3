#include "client/import/common/margins.h"

#include <algorithm>

namespace nnhal::importer {
namespace {

using enum OperationType;

bool AreZeros(const Sizes& sizes) {
  return std::ranges::all_of(sizes, [](const Size& size) { return size.Is(0); });
}

// `paddings` has two sizes for each axis of the result, which has `shape`.
OperandId Pad(Emitter& to, OperandId x, OperandId value, const Sizes& paddings,
              const Sizes& shape) {
  if (AreZeros(paddings)) return x;
  // NNAPI's operation takes the value only as a plain number.
  const std::optional<std::vector<double>> known = to.Values(value);
  const bool is_plain =
      to.Info(value).type == OperandType::kTensorFloat32 && known && known->size() == 1;
  const OperandId pairs = to.Reshape(to.Vector(paddings), {std::ssize(shape), 2});
  return to.Apply(kPadV2, {x, pairs, is_plain ? OperandOrScalar(known->front()) : value},
                  Shaped(to.Info(x), shape));
}

}  // namespace

OperandId AddMargins(Emitter& to, OperandId x, OperandId value,
                     const std::vector<Margins>& margins) {
  const auto at_least_0 = [&](const Size& size) { return to.Combine(kMaximum, size, 0); };
  Sizes shape = to.Shape(x);
  Sizes paddings;
  Sizes padded;
  Sizes begins;
  Sizes kept;
  bool cuts = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    auto [before, after, stride] = axis < margins.size() ? margins[axis] : Margins();
    if (stride.value.value_or(1) < 1) {
      return to.Fail(InvalidArgument("the elements of axis ", axis, " cannot be ",
                                     stride.value.value_or(1), " apart"));
    }
    if (!stride.Is(1)) {  // Each element gets a gap, and the last one's counts toward the margin.
      const Size gap = to.Combine(kSub, stride, 1);
      const Size outer = to.Product(shape, 0, axis + 1);
      const Size inner = to.Product(shape, axis + 1, shape.size());
      x = Pad(to, to.Reshape(x, {outer, 1, inner}), value, {0, 0, 0, gap, 0, 0},
              {outer, stride, inner});
      after = to.Combine(kSub, after, to.Combine(kMul, gap, to.Combine(kMinimum, shape[axis], 1)));
      shape[axis] = to.Combine(kMul, shape[axis], stride);
      x = to.Reshape(x, shape);
    }
    const Size front = at_least_0(before);
    const Size back = at_least_0(after);
    paddings.insert(paddings.end(), {front, back});
    padded.push_back(to.Combine(kAdd, shape[axis], to.Combine(kAdd, front, back)));
    begins.push_back(to.Combine(kSub, front, before));
    const bool may_cut = !to.IsNonNegative(before) || !to.IsNonNegative(after);
    kept.push_back(may_cut
                       ? at_least_0(to.Combine(kAdd, shape[axis], to.Combine(kAdd, before, after)))
                       : padded.back());
    cuts |= may_cut;
  }
  x = Pad(to, x, value, paddings, padded);
  if (!cuts) return x;
  return to.Apply(kSlice, {x, to.Vector(begins), to.Vector(kept)}, Shaped(to.Info(x), kept));
}

}  // namespace nnhal::importer
