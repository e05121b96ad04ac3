// A plan as a PreparedModel.
#pragma once

#include <memory>
#include <utility>

#include "client/plan/plan.h"

namespace nnhal::plan {

class PlannedModel final : public PreparedModel {
 public:
  // The device's own model, if the plan is simple and has no fallback.
  static std::shared_ptr<PreparedModel> Of(std::shared_ptr<const Plan> plan);

  explicit PlannedModel(std::shared_ptr<const Plan> plan)
      : PreparedModel(*plan->interface), plan_(std::move(plan)) {}

  const Plan& plan() const { return *plan_; }

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) const override;

  // If a step cannot be launched, the whole model falls back. A later failure is only reported.
  absl::StatusOr<std::shared_ptr<FencedRun>> ExecuteFenced(const ValidatedRequest& request,
                                                           const ExecuteOptions& options,
                                                           FenceOptions fences) const override;

  std::unique_ptr<Burst> CreateBurst() const override;

  // Of all steps together, in the source's numbers. The arena is the sum of all.
  absl::StatusOr<ModelDescription> Describe() const override;

 private:
  class SimpleBurst;
  class CompoundBurst;

  const std::shared_ptr<const Plan> plan_;
};

}  // namespace nnhal::plan
