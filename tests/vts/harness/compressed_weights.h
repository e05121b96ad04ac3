#pragma once

#include <cstdint>

#include "tests/vts/harness/random.h"

namespace nnhal::vts {

// A constant [depth, columns], or [columns, depth] if it is transposed, of about [-1, 1]. It has
// any type that weights are compressed to. Integers have one scale, one for each column, or one
// for each block of a column, with or without zero points.
Value RandomCompressedWeights(Random& random, int64_t depth, int64_t columns, bool is_transposed);

}  // namespace nnhal::vts
