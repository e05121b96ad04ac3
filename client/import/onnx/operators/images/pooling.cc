// The pools. Those that NNAPI lacks slide along one axis after another, since a window is a box.
#include <algorithm>
#include <numeric>

#include "client/import/onnx/operators/images/layers.h"
#include "client/import/onnx/operators/images/window.h"
#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/math/reductions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// With ceil_mode the last window may hang over the padding, but must start before that.
void RoundUp(Emitter& to, PaddedSlide& slide, const Size& length) {
  const Length extent = slide.Extent(to);
  slide.after = (extent - 1).AtMost(slide.after);
  slide.overhang = (extent - 1 - slide.after).AtMost(Length(to, slide.stride) - 1);
  if (!length.known()) return;
  const Length last_start = slide.Padded(to, length) - extent;
  const Length unused = last_start - last_start / slide.stride * slide.stride;
  slide.overhang = (Length(to, slide.overhang) - unused).AtLeast(0);
}

absl::StatusOr<Slides> ReadPool(NodeLowering& node, OperandId x) {
  const Sizes shape = node.Shape(x);
  NNHAL_RETURN_IF_ERROR(node.status());
  if (shape.size() <= kFirstSpatialAxis) {
    return InvalidArgument("the input must have rank 3 or more, got ", shape.size());
  }
  NNHAL_ASSIGN_OR_RETURN(const Sizes kernel, ReadKernelShape(node, shape));
  NNHAL_ASSIGN_OR_RETURN(Slides slides, ReadSlidesOver(node, shape, kernel));
  if (node.Flag("ceil_mode") && ReadAutoPad(node) == AutoPad::kNotSet) {
    for (size_t i = 0; i < slides.size(); ++i) {
      RoundUp(node, slides[i], shape[kFirstSpatialAxis + i]);
    }
  }
  return slides;
}

bool SuitsNnapi(const OperandInfo& x, const Slides& slides) {
  return slides.size() <= 2 &&
         (x.type == spec::kF32 || x.type == spec::kF16 || x.element_size() == 1) &&
         std::ranges::all_of(slides, [](const PaddedSlide& slide) { return slide.dilation.Is(1); });
}

OperandId ApplyPool(Emitter& to, OperationType type, OperandId x, const Slides& slides) {
  Emitter::Inputs inputs = NnapiWindow(to, slides);
  inputs.insert(inputs.begin(), slides.size() == 1 ? AddHeight(to, x) : x);
  inputs.insert(inputs.end(),
                {to.Parameter(slides.back().size), to.Parameter(VerticalOf(slides).size),
                 Activation::kNone, kChannelsFirst});
  const OperandId result = to.Apply(type, inputs);
  return slides.size() == 1 ? DropHeight(to, result) : result;
}

// `padding` changes no result of the reducer.
OperandId ReduceWindows(Emitter& to, OperationType reducer, OperandId x, double padding,
                        const Slides& slides) {
  x = PadImage(to, x, to.Scalar(x, padding), slides);
  for (size_t i = 0; i < slides.size(); ++i) {
    x = importer::SlideAlong(to, reducer, x, kFirstSpatialAxis + i, slides[i]);
  }
  return x;
}

// An integer saturates at its least value.
constexpr double kLowest = -kInfinity;

// The place of each element of a tensor of `shape`, in row-major order.
OperandId Numbered(Emitter& to, const Sizes& shape) {
  return to.Reshape(to.Iota(to.Product(shape, 0, shape.size())), shape);
}

// The same places, in an image whose spatial axes are in the opposite order.
OperandId InColumnMajorOrder(Emitter& to, OperandId places, Sizes shape) {
  Dimensions order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::reverse(order.begin() + kFirstSpatialAxis, order.end());
  std::reverse(shape.begin() + kFirstSpatialAxis, shape.end());
  return to.Gather(to.Reshape(to.Transpose(Numbered(to, shape), order), {-1}), 0, places);
}

// Of equal values the first counts, and so padding never does.
Result MaxPoolWithIndices(NodeLowering& node, const Slides& slides) {
  OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0));
  const OperandId nowhere = node.Constant(Int32Tensor({}), {INT32_MAX});
  OperandId places = PadImage(node, Numbered(node, shape), nowhere, slides);
  x = PadImage(node, x, node.Scalar(x, kLowest), slides);
  for (int axis = kFirstSpatialAxis; axis < std::ssize(shape); ++axis) {
    const PaddedSlide& slide = slides[axis - kFirstSpatialAxis];
    const OperandId positions = slide.Positions(node, slide.Padded(node, shape[axis]));
    const OperandId taps = node.Gather(x, axis, positions);
    x = Reduce(node, kReduceMax, taps, {axis + 1}, /*keep_dims=*/false);
    const OperandId is_beaten = node.Binary(kLess, taps, WithNewAxis(node, x, axis + 1));
    places = node.Select(is_beaten, nowhere, node.Gather(places, axis, positions));
    places = Reduce(node, kReduceMin, places, {axis + 1}, /*keep_dims=*/false);
  }
  if (node.Flag("storage_order")) places = InColumnMajorOrder(node, places, shape);
  node.Yield(1, node.Convert(places, {spec::kI64}));
  return x;
}

Result MaxPool(NodeLowering& node) {
  const OperandId x = node.Input(0);
  NNHAL_ASSIGN_OR_RETURN(const Slides slides, ReadPool(node, x));
  if (node.WantsOutput(1)) return MaxPoolWithIndices(node, slides);
  if (SuitsNnapi(node.Info(x), slides)) return ApplyPool(node, kMaxPool2d, x, slides);
  return ReduceWindows(node, kMaximum, x, kLowest, slides);
}

// The norm of order `p` of the elements that `sum` adds up.
template <typename Sum>
Result Norm(NodeLowering& node, const Sum& sum) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  const auto p = static_cast<double>(node.Int("p", 2));
  if (p < 1) return InvalidArgument("p must be at least 1, got ", p);
  const Real x = RealInput(node, 0).Widened();
  OperandId norm;
  if (p == 2) {
    norm = node.Apply(kSqrt, {sum((x * x).id())});
  } else if (p == 1) {
    norm = sum(Abs(x).id());
  } else {
    norm = WithScalar(node, kPow, sum(WithScalar(node, kPow, Abs(x).id(), p)), 1 / p);
  }
  return node.Convert(norm, node.Encoding(node.Input(0)));
}

Result LpPool(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Slides slides, ReadPool(node, node.Input(0)));
  return Norm(node, [&](OperandId x) { return ReduceWindows(node, kAdd, x, 0, slides); });
}

OperandId ReducePixels(Emitter& to, OperationType type, OperandId x) {
  return Reduce(to, type, x, AxesBetween(kFirstSpatialAxis, to.Rank(x)), /*keep_dims=*/true);
}

Result GlobalMaxPool(NodeLowering& node) { return ReducePixels(node, kReduceMax, node.Input(0)); }

Result GlobalLpPool(NodeLowering& node) {
  return Norm(node, [&](OperandId x) { return ReducePixels(node, kReduceSum, x); });
}

template <Result (*kPool)(NodeLowering&, OperandId)>
Result OfFloats(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  return kPool(node, node.Input(0));
}

constexpr OperatorRule kRules[] = {
    {"AveragePool", OfFloats<AveragePool>, 1, 0,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"GlobalAveragePool", OfFloats<GlobalAveragePool>},
    {"GlobalLpPool", GlobalLpPool, 1, 0, "p"},
    {"GlobalMaxPool", GlobalMaxPool},
    {"LpPool", LpPool, 1, 0, "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool", MaxPool, 1, 0,
     "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
};

}  // namespace

Result AveragePool(NodeLowering& node, OperandId x) {
  NNHAL_ASSIGN_OR_RETURN(Slides slides, ReadPool(node, x));
  if (node.Flag("count_include_pad")) {  // The padding becomes real, but not the overhang.
    Slides padding(slides.size());
    for (size_t i = 0; i < slides.size(); ++i) {
      std::swap(padding[i].before, slides[i].before);
      std::swap(padding[i].after, slides[i].after);
      slides[i].is_same = false;
    }
    x = PadImage(node, x, node.Scalar(x, 0), padding);
  }
  if (SuitsNnapi(node.Info(x), slides)) return ApplyPool(node, kAveragePool2d, x, slides);
  const OperandId sums = ReduceWindows(node, kAdd, Real(node, x).Widened().id(), 0, slides);
  const OperandId ones =
      node.BroadcastTo(node.Scalar(sums, 1), Joined({1, 1}, SpatialSizes(node.Shape(x))));
  const Real counts(node, ReduceWindows(node, kAdd, ones, 0, slides));
  return node.Convert((Real(node, sums) / Max(counts, 1)).id(), node.Encoding(x));
}

Result GlobalAveragePool(NodeLowering& node, OperandId x) { return ReducePixels(node, kMean, x); }

std::span<const OperatorRule> PoolingRules() { return kRules; }

}  // namespace nnhal::onnx
