#include "client/import/common/windows.h"

#include <algorithm>

#include "hal/operations/built_in_types.h"
#include "hal/operations/general/window.h"
#include "hal/operations/spec.h"

namespace nnhal::importer {
namespace {

using enum OperationType;

// From [outer, count, size, inner] to [outer, count, inner].
OperandId ReduceTaps(Emitter& to, OperationType reducer, OperandId taps) {
  Emitter::Inputs inputs = {taps, to.Vector({2}), /*keep_dimensions=*/false};
  OperationType type = reducer == kMaximum ? kReduceMax : kReduceMin;
  if (reducer == kAdd || reducer == kMul) {
    type = built_in::General(reducer == kAdd ? kReduceSum : kReduceProd);
    inputs.emplace_back(/*wraps=*/true);
  }
  return to.Apply(type, inputs, to.Encoding(taps).WithShape({0, 0, 0}));
}

}  // namespace

Size Slide::Count(Emitter& to, const Size& length) const {
  const Length room = (Length(to, length) - (Extent(to) - 1)).AtLeast(0);
  return (room + (Length(to, stride) - 1)) / stride;
}

OperandId Slide::Positions(Emitter& to, const Size& length) const {
  const auto multiples = [&](const Size& how_many, const Size& step) {
    const OperandId steps = to.Vector({step});
    return to.Binary(kMul, to.Iota(how_many, to.Info(steps).type), steps);
  };
  const Size count = Count(to, length);
  const OperandId starts = to.Reshape(multiples(count, stride), {count, 1});
  return to.Binary(kAdd, starts, to.Convert(multiples(size, dilation), to.Encoding(starts)));
}

OperandId SlideAlong(Emitter& to, OperationType reducer, OperandId x, size_t axis,
                     const Slide& slide) {
  if (std::min({slide.size.value.value_or(1), slide.stride.value.value_or(1),
                slide.dilation.value.value_or(1)}) < 1) {
    return to.Fail(InvalidArgument("the window's size, stride and dilation along axis ", axis,
                                   " must be above 0"));
  }
  Sizes shape = to.Shape(x);
  if (!to.status().ok() || (slide.size.Is(1) && slide.stride.Is(1))) return x;
  const Size outer = to.Product(shape, 0, axis);
  const Size inner = to.Product(shape, axis + 1, shape.size());
  const Size count = slide.Count(to, shape[axis]);
  // A pool needs no copy of the taps, but cannot give an empty result.
  if (reducer == kMaximum && to.Info(x).type == spec::kF32 && slide.dilation.Is(1) &&
      count.value.value_or(0) > 0 && !inner.Is(0)) {
    x = to.Apply(kMaxPool2d, {to.Reshape(x, {outer, 1, shape[axis], inner}), PaddingScheme::kValid,
                              to.Parameter(slide.stride), /*stride_height=*/1,
                              to.Parameter(slide.size), /*filter_height=*/1, Activation::kNone});
  } else {
    x = to.Reshape(x, {outer, shape[axis], inner});
    x = ReduceTaps(to, reducer, to.Gather(x, 1, slide.Positions(to, shape[axis])));
  }
  shape[axis] = count;
  return to.Reshape(x, shape);
}

}  // namespace nnhal::importer
