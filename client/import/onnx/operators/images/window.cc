#include "client/import/onnx/operators/images/window.h"

#include <algorithm>

#include "client/import/common/margins.h"
#include "hal/operations/general/window.h"

namespace nnhal::onnx {

absl::StatusOr<Dimensions> ReadSizeList(NodeLowering& node, std::string_view name, size_t count,
                                        int64_t least) {
  Dimensions list = node.Ints(name, Dimensions(count, least));
  NNHAL_RETURN_IF_ERROR(node.status());
  if (list.empty()) list.resize(count, least);
  if (list.size() != count) {
    return InvalidArgument(name, " needs ", Counted(static_cast<int64_t>(count), "value"), ", got ",
                           list.size());
  }
  for (const int64_t size : list) {
    if (size >= least && size <= kMaxDimension) continue;
    return InvalidArgument(name, " must be ", least, " to ", kMaxDimension, ", got ", size);
  }
  return list;
}

absl::StatusOr<Sizes> ReadKernelShape(NodeLowering& node, const Sizes& image) {
  if (node.Ints("kernel_shape").empty()) return InvalidArgument("kernel_shape is empty");
  NNHAL_ASSIGN_OR_RETURN(const Dimensions sizes,
                         ReadSizeList(node, "kernel_shape", SpatialSizes(image).size(), 1));
  return Sizes(sizes.begin(), sizes.end());
}

absl::StatusOr<Sizes> ReadKernelShapeOf(NodeLowering& node, const Sizes& weights) {
  Sizes kernel = SpatialSizes(weights);
  if (!node.Has("kernel_shape")) return kernel;
  NNHAL_ASSIGN_OR_RETURN(const Sizes stated, ReadKernelShape(node, weights));
  for (size_t i = 0; i < kernel.size(); ++i) {
    if (!kernel[i].known() || kernel[i].value == stated[i].value) continue;
    return InvalidArgument("kernel_shape ", ShapeText(Declared(stated).dimensions),
                           " is not that of the weights, ", ShapeText(Declared(kernel).dimensions));
  }
  return kernel;
}

// Old exporters write an empty string for NOTSET.
AutoPad ReadAutoPad(NodeLowering& node) {
  if (node.Has("auto_pad") && node.String("auto_pad").empty()) return AutoPad::kNotSet;
  const std::string_view mode =
      node.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode == "NOTSET") return AutoPad::kNotSet;
  if (mode == "VALID") return AutoPad::kValid;
  return mode == "SAME_UPPER" ? AutoPad::kSameUpper : AutoPad::kSameLower;
}

absl::StatusOr<Slides> ReadSlides(NodeLowering& node, const Sizes& kernel) {
  const size_t axes = kernel.size();
  NNHAL_ASSIGN_OR_RETURN(const Dimensions strides, ReadSizeList(node, "strides", axes, 1));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions dilations, ReadSizeList(node, "dilations", axes, 1));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions pads, ReadSizeList(node, "pads", 2 * axes, 0));
  if (ReadAutoPad(node) != AutoPad::kNotSet && std::ranges::count(pads, 0) < std::ssize(pads)) {
    return InvalidArgument("it has both auto_pad and pads");
  }
  Slides slides(axes);
  for (size_t i = 0; i < axes; ++i) {
    if (kernel[i].value.value_or(1) < 1) return InvalidArgument("the window is empty");
    slides[i] = {{kernel[i], strides[i], dilations[i]}, pads[i], pads[axes + i]};
  }
  return slides;
}

absl::StatusOr<Slides> ReadSlidesOver(NodeLowering& node, const Sizes& image, const Sizes& kernel) {
  NNHAL_ASSIGN_OR_RETURN(Slides slides, ReadSlides(node, kernel));
  const AutoPad mode = ReadAutoPad(node);
  if (mode != AutoPad::kSameUpper && mode != AutoPad::kSameLower) return slides;
  for (size_t i = 0; i < slides.size(); ++i) {
    PaddedSlide& slide = slides[i];
    Length total = slide.Extent(node) - 1;
    if (!slide.stride.Is(1) && !slide.size.Is(1)) {
      const Length last = Length(node, image[kFirstSpatialAxis + i]) - 1;
      total = (last / slide.stride * slide.stride + total - last).AtLeast(0);
    }
    slide.is_same = mode == AutoPad::kSameUpper;
    slide.before = slide.is_same ? total / 2 : total - total / 2;
    slide.after = total - slide.before;
  }
  return slides;
}

OperandId PadImage(Emitter& to, OperandId image, OperandId value, const Slides& slides) {
  std::vector<importer::Margins> margins(kFirstSpatialAxis);
  margins.reserve(kFirstSpatialAxis + slides.size());
  for (const PaddedSlide& slide : slides) {
    margins.push_back({slide.before, Length(to, slide.after) + slide.overhang});
  }
  return importer::AddMargins(to, image, value, margins);
}

// The scheme keeps the parameters constant where the padding depends on an open size.
Emitter::Inputs NnapiWindow(Emitter& to, const Slides& slides) {
  const PaddedSlide y = VerticalOf(slides);
  const PaddedSlide& x = slides.back();
  Emitter::Inputs inputs;
  if (y.is_same && x.is_same && !(y.before.known() && x.before.known())) {
    inputs.emplace_back(PaddingScheme::kSame);
  } else {
    for (const PaddedSlide& slide : {x, y}) {
      inputs.push_back(to.Parameter(slide.before));
      inputs.push_back(to.Parameter(Length(to, slide.after) + slide.overhang));
    }
  }
  inputs.insert(inputs.end(), {to.Parameter(x.stride), to.Parameter(y.stride)});
  return inputs;
}

}  // namespace nnhal::onnx
