// Driver buffers for the inputs and outputs of planned models.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "client/plan/plan.h"

namespace nnhal::plan {

struct StepRole {
  const PlanStep* step = nullptr;
  Direction direction = Direction::kInput;
  int32_t index = 0;
};

// Every argument of a device's step that may stand for this one of the model, through IF and WHILE
// too. The condition of an IF and the results of a WHILE have no role in those operations, since
// only the SDK touches them.
std::vector<StepRole> RolesOf(const Plan& plan, Direction direction, int32_t index);

// Whether one driver buffer can be both that input and that output: one device has all their roles,
// and the step that writes the output is the last to read the input.
bool CanKeepOnDevice(const PreparedModel& model, int32_t input, int32_t output);

// Allocates on the one device whose steps take all the roles, and otherwise fails. `devices` has,
// for each model of `allocation` that is not a PlannedModel, the device that prepared it.
absl::StatusOr<std::shared_ptr<DriverBuffer>> AllocateForSteps(
    const ValidatedAllocation& allocation, std::span<const std::shared_ptr<Device>> devices);

}  // namespace nnhal::plan
