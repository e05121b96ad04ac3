#pragma once

#include <cstdint>

#include "driver/compile/model_plan.h"
#include "hal/model.h"

namespace nnhal::driver {

// About how much memory it takes for a while to analyze a model and to compile it: an allowance for
// each operand and operation. Constants that it makes are charged on their own.
int64_t EstimateWorkBytes(const Model& model);

// What is recorded for an operation with this many inputs and outputs, beyond an ordinary one's
// allowance.
int64_t EstimateWideBytes(size_t arguments);

// About what it takes for one run's record of the operands, beyond what a thread's own charge
// covers.
int64_t EstimateRunBytes(const ModelPlan& plan);

}  // namespace nnhal::driver
