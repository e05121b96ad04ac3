// CONVOLUTION and TRANSPOSED_CONVOLUTION. A node's inputs are the image, the filter and the bias. A
// quantized bias is in units of the input's scale times the filter's.
#pragma once

#include <cstdint>
#include <optional>

#include "hal/operations/general/window.h"

namespace nnhal {

enum class FilterLayout : uint8_t {
  kOutputsFirst,  // [output channels, height, width, input channels / groups].

  // [depth, height, width, input channels / groups, output channels]. A depthwise filter is this,
  // with the shape [1, height, width, output channels].
  kOutputsLast,
};

struct ConvolutionParameters {
  Window window;

  // Channels are split into this many equal groups, and each output group sees one input group.
  int64_t groups = 1;
  FilterLayout filter_layout = FilterLayout::kOutputsFirst;

  // Over a volume, [batches, depth, height, width, channels], the window also slides along the
  // depth.
  std::optional<WindowAxis> depth;

  // It has a group for each input channel.
  bool is_depthwise() const { return filter_layout == FilterLayout::kOutputsLast && !depth; }
};

// The filter is [output channels, height, width, input channels].
struct TransposeConvolutionParameters {
  // That of the convolution which is transposed: its input is the node's output, and its output
  // the node's input. It is never dilated.
  Window forward;
};

}  // namespace nnhal
