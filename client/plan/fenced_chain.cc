#include "client/plan/fenced_chain.h"

#include <algorithm>
#include <utility>

#include "client/plan/value.h"
#include "hal/base/status.h"
#include "hal/device/fenced_run.h"

namespace nnhal::plan {
namespace {

using Runs = std::vector<std::shared_ptr<FencedRun>>;

absl::Status WaitForEach(const Runs& runs) {
  absl::Status first_failure;
  for (size_t i = 0; i < runs.size(); ++i) {
    first_failure.Update(WithContext(runs[i]->Wait(), StepLabel(kMainSubgraph, i)));
  }
  return first_failure;
}

// For a chain with no two steps side by side, whose last fence therefore says it all.
class LinearRun final : public FencedRun {
 public:
  explicit LinearRun(Runs runs) : runs_(std::move(runs)) {}

  std::optional<absl::Status> Poll() const override {
    const std::optional<absl::Status> last = runs_.back()->Poll();
    return !last || last->ok() ? last : WaitForEach(runs_);
  }
  absl::Status Wait() const override {
    return runs_.back()->Wait().ok() ? absl::OkStatus() : WaitForEach(runs_);
  }
  absl::StatusOr<UniqueFd> Export() const override { return runs_.back()->Export(); }

  absl::StatusOr<std::optional<FencedTiming>> GetInfo() const override {
    NNHAL_RETURN_IF_ERROR(Poll().value_or(GeneralFailure("the run has not ended")));
    return std::nullopt;
  }

 private:
  const Runs runs_;
};

absl::Status Launch(const Plan& plan, const Request& request, ExecuteOptions options,
                    const FenceOptions& fences, Runs& runs) {
  const Block& main = plan.main();
  std::shared_ptr<const Memory> arena;  // The devices keep it for as long as they need it.
  if (main.arena_end > 0) {
    NNHAL_ASSIGN_OR_RETURN(arena, Memory::CreateShared(main.arena_end));
  }
  Frame frame;
  BindTemporaries(main, arena, frame);
  BindArguments(main.subgraph, request, frame);
  options.measure_timing = false;

  FenceOptions before = {.wait_for = fences.wait_for, .held = fences.held};
  size_t wave_start = 0;
  for (const PlanStep& step : main.steps) {
    if (step.wave != main.steps[wave_start].wave) {
      before.wait_for.assign(runs.begin() + static_cast<ptrdiff_t>(wave_start), runs.end());
      wave_start = runs.size();
    }
    NNHAL_ASSIGN_OR_RETURN(
        const ValidatedRequest validated,
        ValidateRequest(RequestFor(main, step, frame), step.prepared->interface()));
    NNHAL_ASSIGN_OR_RETURN(auto run, step.prepared->ExecuteFenced(validated, options, before),
                           StepLabel(kMainSubgraph, runs.size()), " on ",
                           plan.candidates[step.place].name);
    runs.push_back(std::move(run));
  }
  return absl::OkStatus();
}

}  // namespace

bool CanChain(const Plan& plan, const Request& request) {
  if (plan.blocks.size() > 1) return false;
  const Block& main = plan.main();
  size_t outputs = 0;
  for (const PlanStep& step : main.steps) outputs += step.outputs.size();
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    const RequestArgument& output = request.outputs[i];
    if (output.has_no_value ||
        !IsFullyKnown(main.subgraph.operands[main.subgraph.outputs[i]], output.shape())) {
      return false;
    }
  }
  return outputs == request.outputs.size() + main.temporaries.size();
}

Chain LaunchChain(const Plan& plan, const Request& request, const ExecuteOptions& options,
                  const FenceOptions& fences) {
  Chain chain;
  chain.failure = Launch(plan, request, options, fences, chain.runs);
  plan.source->Drop();
  return chain;
}

absl::StatusOr<std::shared_ptr<FencedRun>> JoinChain(const Plan& plan, Chain chain) {
  const std::vector<PlanStep>& steps = plan.main().steps;
  if (chain.failure.ok() && steps.back().wave + 1 == std::ssize(steps)) {
    return std::make_shared<LinearRun>(std::move(chain.runs));
  }
  // A step gives up as soon as one of its fences is in error, while another may still be writing.
  const auto wait = [chain = std::move(chain)](const auto&) -> absl::StatusOr<ExecutionResult> {
    NNHAL_RETURN_IF_ERROR(WaitForEach(chain.runs));
    NNHAL_RETURN_IF_ERROR(chain.failure);
    return ExecutionResult();
  };
  return StartFencedRun({wait}, {}, {});
}

}  // namespace nnhal::plan
