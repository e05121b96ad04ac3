// MEAN, the six REDUCE operations, ARGMAX and ARGMIN.
//
// Over no elements, a REDUCE operation gives its identity and MEAN gives 0. ARGMAX and ARGMIN
// reduce one axis of an input that is not empty, and give the first index of a tie.
#pragma once

#include <bitset>

#include "hal/limits.h"

namespace nnhal {

// Whether reduced axes are kept shows only in the output's shape, and moves no element.
struct ReductionParameters {
  std::bitset<kMaxRank> axes;  // Bit i is set if axis i of the input is reduced.
};

}  // namespace nnhal
