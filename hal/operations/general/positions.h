// The operations that deal in positions, which may be int32 or int64. Their inputs are:
//
//   SHAPE, NON_ZERO   the tensor. NON_ZERO gives a row of coordinates for each true element
//   GATHER_ND         the tensor, and indices
//   SCATTER_ND        indices, updates, and what they are combined with, unless that is zeros
//   UPDATE_SLICE      the tensor, the update, and where that begins
//   UNIQUE            the tensor, whose rows are compared
//   RANGE             none
#pragma once

#include <cstdint>

namespace nnhal {

// How an update combines with what is in its place. The updates are applied in order.
enum class ScatterReduction : int32_t { kReplace, kAdd, kMultiply, kMaximum, kMinimum };

struct ScatterParameters {
  ScatterReduction reduction = ScatterReduction::kAdd;
};

// Equal rows form a group. The outputs are each row's group, each group's first row and its number
// of rows, and the number of groups. The first three have an element for each row, and zeros where
// the groups have run out.
struct UniqueParameters {
  bool sorted = false;  // Groups are numbered from the least row up, and not as they first appear.
};

// Element i is start + i * step.
struct RangeParameters {
  double start = 0;
  double step = 1;

  // For an output of integers, which a double may not hold.
  int64_t integer_start = 0;
  int64_t integer_step = 1;
};

}  // namespace nnhal
