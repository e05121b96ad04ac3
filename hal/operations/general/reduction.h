// REDUCE and CUMSUM. Integer sums and products wrap, unless they saturate. A mean of integers does
// not overflow, and rounds toward zero.
#pragma once

#include <bitset>
#include <cstdint>

#include "hal/limits.h"

namespace nnhal {

// Over no elements each gives its identity, and kMean gives 0. The last two reduce one axis that is
// not empty, and give the first index of a tie, as int32 or int64.
enum class Reduction : uint8_t { kSum, kProduct, kMean, kMax, kMin, kAll, kAny, kArgMax, kArgMin };

// Whether reduced axes are kept shows only in the output's shape, and moves no element.
struct ReductionParameters {
  Reduction kind = Reduction::kSum;
  std::bitset<kMaxRank> axes;  // Bit i is set if axis i of the input is reduced.

  // Only a sum or product of int32 does, unless the model asks it to wrap.
  bool saturates = false;
};

struct CumsumParameters {
  int axis = 0;
  bool exclusive = false;  // A sum leaves out the element in its own place.
  bool reverse = false;
};

}  // namespace nnhal
