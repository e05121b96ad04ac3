#include "client/plan/planned_model.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "client/plan/fenced_chain.h"
#include "client/plan/plan_runner.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/device/fenced_run.h"

namespace nnhal::plan {
namespace {

const PlanStep& OnlyStep(const Plan& plan) { return plan.main().steps[0]; }

void WarnOfFallback(const Plan& plan, const absl::Status& failure) {
  plan.warn(Text("the whole model runs on ", plan.candidates.back().name, ", since ",
                 plan.is_simple() ? plan.candidates[OnlyStep(plan).place].name : "its plan",
                 " failed: ", failure.message()));
}

Chain LaunchSimple(const Plan& plan, const Request& request, const ExecuteOptions& options,
                   const FenceOptions& fences) {
  const PreparedModel& model = *OnlyStep(plan).prepared;
  const absl::StatusOr<ValidatedRequest> own = ValidateRequest(request, model.interface());
  if (!own.ok()) return {.failure = own.status()};
  absl::StatusOr<std::shared_ptr<FencedRun>> run = model.ExecuteFenced(*own, options, fences);
  return run.ok() ? Chain{{*std::move(run)}} : Chain{.failure = run.status()};
}

}  // namespace

class PlannedModel::SimpleBurst final : public Burst {
 public:
  explicit SimpleBurst(std::shared_ptr<const PlannedModel> model)
      : model_(std::move(model)), burst_(OnlyStep(model_->plan()).prepared->CreateBurst()) {}

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) override {
    NNHAL_RETURN_IF_ERROR(model_->CheckIsMine(request));
    NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
    const Patience patience(options);
    const Plan& plan = model_->plan();
    const bool repeats = std::exchange(last_id_, request.id()) == request.id();
    if (!repeats || !own_) {
      NNHAL_ASSIGN_OR_RETURN(own_, ValidateRequest(*request, OnlyStep(plan).prepared->interface()));
    }
    absl::StatusOr<ExecutionResult> result = burst_->Execute(*own_, options);
    if (!repeats) own_.reset();  // It holds the caller's memory.
    if (result.ok() || plan.fallback == nullptr || !Patience::Check().ok() ||
        std::ranges::any_of(request->pools, HoldsState)) {
      return result;
    }
    WarnOfFallback(plan, result.status());
    return plan.fallback->Execute(*request, options);
  }

 private:
  const std::shared_ptr<const PlannedModel> model_;
  const std::unique_ptr<Burst> burst_;
  uint64_t last_id_ = 0;
  std::optional<ValidatedRequest> own_;  // The last request, for the device's model.
};

class PlannedModel::CompoundBurst final : public Burst {
 public:
  explicit CompoundBurst(std::shared_ptr<const PlannedModel> model)
      : model_(std::move(model)), runner_(model_->plan()) {}

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) override {
    NNHAL_RETURN_IF_ERROR(model_->CheckIsMine(request));
    NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
    return runner_.Run(request, options);
  }

 private:
  const std::shared_ptr<const PlannedModel> model_;
  PlanRunner runner_;
};

std::shared_ptr<PreparedModel> PlannedModel::Of(std::shared_ptr<const Plan> plan) {
  if (plan->is_simple() && plan->fallback == nullptr) return OnlyStep(*plan).prepared;
  return std::make_shared<PlannedModel>(std::move(plan));
}

std::unique_ptr<Burst> PlannedModel::CreateBurst() const {
  auto self = std::static_pointer_cast<const PlannedModel>(shared_from_this());
  if (plan_->is_simple()) return std::make_unique<SimpleBurst>(std::move(self));
  return std::make_unique<CompoundBurst>(std::move(self));
}

absl::StatusOr<ExecutionResult> PlannedModel::Execute(const ValidatedRequest& request,
                                                      const ExecuteOptions& options) const {
  const Patience patience(options);  // For the burst's end too.
  return CreateBurst()->Execute(request, options);
}

absl::StatusOr<std::shared_ptr<FencedRun>> PlannedModel::ExecuteFenced(
    const ValidatedRequest& request, const ExecuteOptions& options, FenceOptions fences) const {
  NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
  NNHAL_RETURN_IF_ERROR(ValidateForFencedRun(request, interface()));
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  NNHAL_RETURN_IF_ERROR(ValidateOptions(fences));
  // Only a thread here can read a condition, learn a shape, or give up on several steps.
  const bool has_limit =
      fences.duration || options.deadline != kNoDeadline || options.cancellation.stop_possible();
  if (!plan_->is_simple() && (has_limit || !CanChain(*plan_, *request))) {
    const auto run = [self = shared_from_this(), request](const ExecuteOptions& now) {
      return self->Execute(request, now);
    };
    return StartFencedRun({run}, options, std::move(fences));
  }

  Chain chain =
      (plan_->is_simple() ? LaunchSimple : LaunchChain)(*plan_, *request, options, fences);
  if (chain.failure.ok() && plan_->is_simple()) return std::move(chain.runs[0]);
  if (chain.failure.ok() || plan_->fallback == nullptr) {
    if (chain.runs.empty()) return chain.failure;
    return JoinChain(*plan_, std::move(chain));
  }
  const auto fall_back = [plan = plan_, request, chain](const ExecuteOptions& now) {
    for (const auto& run : chain.runs) run->Wait().IgnoreError();  // It may write an output.
    WarnOfFallback(*plan, chain.failure);
    return plan->fallback->Execute(*request, now);
  };
  return StartFencedRun({fall_back}, options, std::move(fences));
}

absl::StatusOr<ModelDescription> PlannedModel::Describe() const {
  ModelDescription all = {.arena_bytes = plan_->main().arena_end};
  for (const auto& [index, block] : plan_->blocks) {
    for (size_t i = 0; i < block.steps.size(); ++i) {
      const PlanStep& step = block.steps[i];
      if (step.place == kInterpreted) continue;
      NNHAL_ASSIGN_OR_RETURN(ModelDescription own, step.prepared->Describe());
      own = step.numbering.ToSource(std::move(own));
      std::ranges::move(own.commands, std::back_inserter(all.commands));
      std::ranges::move(own.loops, std::back_inserter(all.loops));
      all.arena_bytes += std::clamp<int64_t>(own.arena_bytes, 0, kMaxArenaBytes);
      if (!plan_->is_simple() && !own.graph.empty()) {
        if (!all.graph.empty() && !all.graph.ends_with('\n')) all.graph += '\n';
        all.graph +=
            Text("# ", StepLabel(index, i), " on ", plan_->candidates[step.place].name, "\n");
      }
      all.graph += own.graph;
      all.is_complete = all.is_complete && own.is_complete;
    }
  }
  plan_->source->Drop();
  return all;
}

}  // namespace nnhal::plan
