// Operations that pick elements by position. TILE and TOP_K have one input and no parameters:
// their output shapes give the multiples and k.
#pragma once

#include "hal/operations/resolver.h"

namespace nnhal {

// SLICE. Along each axis of the input, the output takes `size`
// coordinates, starting at `begin` and `stride` apart. All of them lie inside the input. The
// output's shape is `size` perhaps without some axes of size 1.
struct SliceParameters {
  Dimensions begin;
  Dimensions stride;
  Dimensions size;
};

// GATHER's inputs are the tensor and the indices, int32 or int64, which the kernel must check.
struct GatherParameters {
  int axis = 0;
};

}  // namespace nnhal
