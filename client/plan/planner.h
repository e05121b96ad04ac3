// Start here. The planner turns a model and some devices into a prepared Plan.
//
//   survey, placement   ask the devices, and give each operation to the cheapest
//   weighing            moves the steps that do not pay for their crossings
//   partition           groups the operations into steps
//   plan, block_memory  give each step a model, and the values between steps memory
//   source_model        gets the model again, for a new daemon or a fallback
//   planned_model       runs the plan, through plan_runner or fenced_chain
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "client/explanation.h"
#include "client/plan/cache_folder.h"
#include "client/plan/plan.h"

namespace nnhal::plan {

struct PlanOptions {
  PrepareOptions prepare;
  std::optional<CacheFolder> cache;
  bool may_fall_back = false;  // To the CPU, if it is among the candidates.
  Warn warn;                   // Hears of each fallback, on any thread.
};

// The CPU need not be the last of `candidates` yet. Fails with Unimplemented if no device supports
// some operation. If `explanation` is given, it is filled in, which takes more calls to the
// devices.
absl::StatusOr<std::shared_ptr<const Plan>> MakePlan(const ValidatedModel& model,
                                                     std::vector<Candidate> candidates,
                                                     const PlanOptions& options,
                                                     Explanation* explanation = nullptr);

}  // namespace nnhal::plan
