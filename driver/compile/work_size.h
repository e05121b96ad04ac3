#pragma once

#include <cstdint>

#include "driver/compile/model_plan.h"
#include "hal/model.h"

namespace nnhal::driver {

// About how much memory it takes for a while to analyze a model and to compile it: an allowance for
// each operand and operation. Constants that it makes are charged on their own.
int64_t EstimateWorkBytes(const Model& model);

// The same for one run's record of the operands, beyond what a thread's own charge covers.
int64_t EstimateRunBytes(const ModelPlan& plan);

}  // namespace nnhal::driver
