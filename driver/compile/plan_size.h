#pragma once

#include <cstdint>

#include "driver/analysis/analysis.h"

namespace nnhal::driver {

// About how much memory a model's plan will hold: an allowance for each operand and operation.
// Its weights are charged on their own.
int64_t EstimatePlanBytes(const ModelFacts& facts);

}  // namespace nnhal::driver
