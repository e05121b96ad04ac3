// The operators that put the elements of windows back into an image.
#include "client/import/common/margins.h"
#include "client/import/onnx/operators/images/window.h"
#include "hal/operations/general/positions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

absl::StatusOr<Sizes> UnpooledShape(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputShape(0, 3));
  NNHAL_ASSIGN_OR_RETURN(const Sizes kernel, ReadKernelShape(node, shape));
  NNHAL_ASSIGN_OR_RETURN(const Slides slides, ReadSlides(node, kernel));
  if (node.HasInput(2)) {
    NNHAL_ASSIGN_OR_RETURN(Sizes stated, node.InputSizes(2));
    if (stated.size() == shape.size()) return stated;
    return InvalidArgument("output_shape needs ", shape.size(), " values, got ", stated.size());
  }
  for (size_t i = 0; i < slides.size(); ++i) {
    const PaddedSlide& slide = slides[i];
    Size& size = shape[kFirstSpatialAxis + i];
    size = (Length(node, size) - 1) * slide.stride + slide.size - slide.before - slide.after;
  }
  return shape;
}

// Windows that overlap may name one place twice, so the values replace each other.
Result MaxUnpool(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, UnpooledShape(node));
  for (const Size& size : shape) {
    if (size.value.value_or(0) < 0)
      return InvalidArgument("the output has a size of ", *size.value);
  }
  const OperandId values = node.Reshape(node.Input(0), {-1});
  const Size count = node.Product(shape, 0, shape.size());
  const OperandId zeros = node.BroadcastTo(node.Scalar(values, 0), {count});
  const OperandId filled =
      node.Apply(built_in::kScatterNd,
                 {node.Reshape(node.Input(1), {-1, 1}), values, zeros, ScatterReduction::kReplace},
                 Shaped(node.Encoding(values), {count}));
  return node.Reshape(filled, shape);
}

// The place in the padded image of each tap of each window, as a column. The taps vary slowest.
OperandId TapPlaces(Emitter& to, const Sizes& padded, const Slides& slides) {
  const int axes = static_cast<int>(slides.size());
  OperandId places = to.Reshape(to.Iota(to.Product(padded, 0, axes)), padded);
  Dimensions order(2 * axes);
  for (int i = 0; i < axes; ++i) {
    places = to.Gather(places, 2 * i, slides[i].Positions(to, padded[i]));
    order[i] = 2 * i + 1;
    order[axes + i] = 2 * i;
  }
  return to.Reshape(to.Transpose(places, order), {-1, 1});
}

Result Col2Im(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes columns, node.InputShape(0, 3, 3));
  NNHAL_ASSIGN_OR_RETURN(const Sizes image, node.InputSizes(1));
  NNHAL_ASSIGN_OR_RETURN(const Sizes block, node.InputSizes(2));
  if (image.empty() || image.size() > kMaxRank / 2 || block.size() != image.size()) {
    return InvalidArgument("image_shape and block_shape need one length of 1 to ", kMaxRank / 2,
                           ", got ", image.size(), " and ", block.size());
  }
  NNHAL_ASSIGN_OR_RETURN(const Slides slides, ReadSlides(node, block));
  Sizes padded = image;
  Length windows(node, 1);
  std::vector<importer::Margins> cuts(kFirstSpatialAxis + slides.size());
  for (size_t i = 0; i < slides.size(); ++i) {
    if (image[i].value.value_or(1) < 1) return InvalidArgument("the image has no pixels");
    padded[i] = slides[i].Padded(node, image[i]);
    windows = windows * slides[i].Count(node, padded[i]);
    cuts[kFirstSpatialAxis + i] = {Length(node, 0) - slides[i].before,
                                   Length(node, 0) - slides[i].after};
  }
  const Length taps(node, node.Product(block, 0, block.size()));
  const Size channels = Length(node, columns[1]) / taps;
  const Size planes = Length(node, columns[0]) * channels;
  OperandId x = node.Reshape(node.Input(0), {columns[0], channels, taps, windows});
  x = node.Transpose(node.Reshape(x, {planes, taps * windows}), {1, 0});
  const Sizes sums = {node.Product(padded, 0, padded.size()), planes};
  x = node.Apply(built_in::kScatterNd, {TapPlaces(node, padded, slides), x, node.Vector(sums)},
                 Shaped(node.Encoding(x), sums));
  x = node.Reshape(node.Transpose(x, {1, 0}), Joined({columns[0], channels}, padded));
  return importer::AddMargins(node, x, node.Scalar(x, 0), cuts);
}

constexpr OperatorRule kRules[] = {
    {"Col2Im", Col2Im, 3, 0, "dilations pads strides"},
    {"MaxUnpool", MaxUnpool, 2, 1, "kernel_shape pads strides"},
};

}  // namespace

std::span<const OperatorRule> UnpoolingRules() { return kRules; }

}  // namespace nnhal::onnx
