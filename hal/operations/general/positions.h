// The operations that deal in positions, which may be int32 or int64. Their inputs are:
//
//   SHAPE, NON_ZERO   the tensor. NON_ZERO gives a row of coordinates for each true element
//   GATHER_ND         the tensor, and indices
//   SCATTER_ND        indices, and updates
//   UPDATE_SLICE      the tensor, the update, and where that begins
//   RANGE             none
#pragma once

#include <cstdint>

namespace nnhal {

// Element i is start + i * step.
struct RangeParameters {
  double start = 0;
  double step = 1;

  // For an output of integers, which a double may not hold.
  int64_t integer_start = 0;
  int64_t integer_step = 1;
};

}  // namespace nnhal
