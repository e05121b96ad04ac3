// Four-dimensional tensors as images, in either of NNAPI's layouts.
#pragma once

#include <cstdint>

#include "hal/model/shape.h"

namespace nnhal {

enum class Layout : uint8_t { kNhwc, kNchw };

struct ImageShape {
  int64_t batches = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  Layout layout = Layout::kNhwc;

  // `shape` has rank 4.
  static ImageShape Of(const Dimensions& shape, Layout layout) {
    if (layout == Layout::kNchw) return {shape[0], shape[2], shape[3], shape[1], layout};
    return {shape[0], shape[1], shape[2], shape[3], layout};
  }

  Dimensions dimensions() const {
    if (layout == Layout::kNchw) return {batches, channels, height, width};
    return {batches, height, width, channels};
  }

  // The position of an element in row-major order.
  int64_t Index(int64_t batch, int64_t y, int64_t x, int64_t channel) const {
    if (layout == Layout::kNchw) return ((batch * channels + channel) * height + y) * width + x;
    return ((batch * height + y) * width + x) * channels + channel;
  }
};

}  // namespace nnhal
