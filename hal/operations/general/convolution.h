// CONV_2D, DEPTHWISE_CONV_2D, GROUPED_CONV_2D and TRANSPOSE_CONV_2D. A node's inputs are the image,
// the filter and the bias. A quantized bias is in units of the input's scale times the filter's.
#pragma once

#include <cstdint>

#include "hal/operations/general/window.h"

namespace nnhal {

// The filter is [output channels, height, width, input channels / groups], except in
// DEPTHWISE_CONV_2D, where it is [1, height, width, output channels].
struct ConvolutionParameters {
  Window window;

  // Channels are split into this many equal groups, and each output group sees one input group.
  // In DEPTHWISE_CONV_2D there is a group for each input channel.
  int64_t groups = 1;
};

// The filter is [output channels, height, width, input channels].
struct TransposeConvolutionParameters {
  // That of the convolution which is transposed: its input is the node's output, and its output
  // the node's input. It is never dilated.
  Window forward;
};

}  // namespace nnhal
