// Operations that pick elements by position. TILE and TOPK_V2 have one input and no parameters:
// their output shapes give the multiples and k.
#pragma once

#include "hal/operations/resolver.h"

namespace nnhal {

// SLICE, STRIDED_SLICE and REVERSE. Along each axis of the input, the output takes `size`
// coordinates, starting at `begin` and `stride` apart. All of them lie inside the input. The
// output's shape is `size` without the axes that STRIDED_SLICE shrinks.
struct SliceParameters {
  Dimensions begin;
  Dimensions stride;
  Dimensions size;
};

// GATHER's inputs are the tensor and the indices, which the kernel must check.
struct GatherParameters {
  int axis = 0;
};

// An OperationSpec::work for operations that pick a few elements from what may be a large input.
double OutputWork(const Resolver& resolver);

}  // namespace nnhal
