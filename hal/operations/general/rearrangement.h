// Operations that put all of a tensor's elements in another order. Each has one input.
#pragma once

#include <cstdint>

#include "hal/operations/general/layout.h"

namespace nnhal {

// Axis i of the output is axis `permutation[i]` of the input.
struct TransposeParameters {
  Dimensions permutation;
};

// DEPTH_TO_SPACE, SPACE_TO_DEPTH, BATCH_TO_SPACE_ND and SPACE_TO_BATCH_ND. An image is cut into
// blocks, and each block becomes one pixel of a smaller image. The places within a block, in
// row-major order, become the slowest-changing part of that image's channel or batch.
struct BlockParameters {
  int64_t block_height = 1;
  int64_t block_width = 1;
  ImageShape input;
  ImageShape output;

  // SPACE_TO_BATCH_ND first pads its input with the real number 0.
  int64_t pad_top = 0;
  int64_t pad_left = 0;
};

// `axis` is seen as a matrix with a row for each group, and that matrix is transposed.
struct ChannelShuffleParameters {
  int axis = 0;
  int64_t groups = 1;
};

}  // namespace nnhal
