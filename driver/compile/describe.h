// What the driver tells of a model: to a planner before it is prepared, and to people afterwards.
#pragma once

#include <vector>

#include "driver/compile/model_plan.h"
#include "hal/device.h"
#include "hal/device/description.h"

namespace nnhal::driver {

std::vector<OperationSupport> DescribeSupport(const ModelFacts& model);

ModelDescription DescribePlan(const ModelPlan& plan);

}  // namespace nnhal::driver
