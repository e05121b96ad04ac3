// The attributes with which convolutions and pools place their windows.
#pragma once

#include <string_view>
#include <vector>

#include "client/import/common/windows.h"
#include "client/import/onnx/operators/images/family.h"

namespace nnhal::onnx {

// Along one spatial axis.
struct PaddedSlide : importer::Slide {
  Length Padded(Emitter& to, const Size& length) const {
    return Length(to, length) + before + after + overhang;
  }

  Size before = 0;
  Size after = 0;
  Size overhang = 0;     // How far beyond the padding a pool's last window may reach.
  bool is_same = false;  // The padding is that of NNAPI's scheme SAME.
};
using Slides = std::vector<PaddedSlide>;

// An attribute with `count` numbers, from `least` to the largest size. They are all `least` if it
// is left out.
absl::StatusOr<Dimensions> ReadSizeList(NodeLowering& node, std::string_view name, size_t count,
                                        int64_t least);

// The window's sizes, from `kernel_shape` alone, or from weights with which that must agree.
absl::StatusOr<Sizes> ReadKernelShape(NodeLowering& node, const Sizes& image);
absl::StatusOr<Sizes> ReadKernelShapeOf(NodeLowering& node, const Sizes& weights);

enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };
AutoPad ReadAutoPad(NodeLowering& node);

// From `strides`, `dilations` and `pads`.
absl::StatusOr<Slides> ReadSlides(NodeLowering& node, const Sizes& kernel);

// The same, with the padding that `auto_pad` gives to an image of this shape.
absl::StatusOr<Slides> ReadSlidesOver(NodeLowering& node, const Sizes& image, const Sizes& kernel);

// The image, with `value` in its padding and overhang.
OperandId PadImage(Emitter& to, OperandId image, OperandId value, const Slides& slides);

// The padding and the strides, as NNAPI's layers take them, of one slide or two.
Emitter::Inputs NnapiWindow(Emitter& to, const Slides& slides);

// The first of two slides, or else the one along a height of 1.
inline PaddedSlide VerticalOf(const Slides& slides) {
  return slides.size() == 2 ? slides[0] : PaddedSlide{.is_same = true};
}

}  // namespace nnhal::onnx
