#pragma once

#include <cstdint>

#include "driver/analysis/analysis.h"

namespace nnhal::driver {

// About how much memory a model's plan will hold: a copy of a constant for each operation that reads it,
// and an allowance for each operand and operation.
int64_t EstimatePlanBytes(const ModelFacts& facts);

}  // namespace nnhal::driver
