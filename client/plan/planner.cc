#include "client/plan/planner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/plan/explain.h"
#include "client/plan/open_cache.h"
#include "client/transport/log.h"
#include "hal/base/checkpoint.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"

namespace nnhal::plan {
namespace {

// `model` is that of a step of `plan`. The result's origin makes it anew from the plan's source.
ValidatedModel WithOriginInPlan(const ValidatedModel& model, const std::string& source_name,
                                const std::weak_ptr<const Plan>& plan, int64_t subgraph,
                                size_t step) {
  const auto reload = [=]() -> absl::StatusOr<ValidatedModel> {
    const std::shared_ptr<const Plan> alive = plan.lock();
    if (alive == nullptr) return GeneralFailure("the plan of this step is gone");
    NNHAL_ASSIGN_OR_RETURN(const ValidatedModel source, alive->source->Get());
    NNHAL_ASSIGN_OR_RETURN(const StepModel again, ModelOfStep(source, *alive, subgraph, step));
    return WithOriginInPlan(again.model, source_name, plan, subgraph, step);
  };
  const std::string name =
      Text(source_name, source_name.empty() ? "" : ", ", StepLabel(subgraph, step));
  return model.WithOrigin(std::make_shared<const ModelOrigin>(ModelOrigin{name, reload}));
}

class Planner {
 public:
  Planner(const ValidatedModel& source, std::vector<Candidate> candidates,
          const PlanOptions& options)
      : source_(source),
        options_(options),
        name_(options.prepare.name.empty() ? NameOf(source) : options.prepare.name),
        plan_(std::make_shared<Plan>(Plan{.interface = source.interface(),
                                          .source = std::make_unique<SourceModel>(LoaderOf(source)),
                                          .candidates = std::move(candidates),
                                          .warn = options.warn})),
        fallback_(options.may_fall_back ? FindCpu(plan_->candidates) : kNowhere) {}

  absl::StatusOr<std::shared_ptr<const Plan>> Run(Explanation* explanation) && {
    NNHAL_RETURN_IF_ERROR(Prepare());
    if (FallsBackFrom(plan_->is_simple() ? plan_->main().steps[0].place : kInterpreted, *source_)) {
      plan_->fallback = FallbackFor(source_);
    }
    if (explanation != nullptr) {
      NNHAL_ASSIGN_OR_RETURN(*explanation,
                             Explain(source_, *plan_, std::move(placement_), options_.prepare));
    }
    return plan_;
  }

 private:
  absl::Status Prepare() {
    // Most machines have the CPU alone, and need not wait for a support query.
    if (const Place only = Unrivalled(); only != kNowhere) {
      MakeSimple(*source_, only, *plan_);
      absl::Status status = PrepareSteps();
      if (!absl::IsUnimplemented(status)) return status;
      plan_->blocks.clear();
    }
    NNHAL_ASSIGN_OR_RETURN(
        placement_, PlaceOperations(source_, plan_->candidates, options_.prepare, plan_->warn));
    absl::Status status = MakeSteps(source_, placement_, *plan_);
    if (status.ok()) status = PrepareSteps();
    if (status.ok() || absl::IsInvalidArgument(status) || !Patience::Check().ok() ||
        !FallsBackFrom(placement_.at(kMainSubgraph).OnlyPlace(), *source_)) {
      return status;
    }
    plan_->warn(Text("the plan could not be prepared, so the whole model runs on ",
                     plan_->candidates[fallback_].name, ": ", status.message()));
    MakeSimple(*source_, fallback_, *plan_);
    return PrepareSteps();
  }

  // The device that has no rival for anything that it supports, or kNowhere.
  Place Unrivalled() const {
    const auto last = static_cast<Place>(plan_->candidates.size() - 1);
    for (Place device = 0; device < last; ++device) {
      if (IsContender(plan_->candidates, device, *source_, options_.prepare.preference)) {
        return kNowhere;
      }
    }
    return last;
  }

  absl::Status PrepareSteps() {
    for (auto& [index, block] : plan_->blocks) {
      for (size_t i = 0; i < block.steps.size(); ++i) {
        if (block.steps[i].place == kInterpreted) continue;
        const std::string& device = plan_->candidates[block.steps[i].place].name;
        NNHAL_RETURN_IF_ERROR(
            PrepareStep(index, i),
            plan_->is_simple() ? device : Text(StepLabel(index, i), " on ", device));
      }
    }
    return absl::OkStatus();
  }

  absl::Status PrepareStep(int64_t subgraph, size_t number) {
    PlanStep& step = plan_->blocks.at(subgraph).steps[number];
    NNHAL_ASSIGN_OR_RETURN(StepModel made, ModelOfStep(source_, *plan_, subgraph, number));
    step.numbering = std::move(made.numbering);
    PrepareOptions prepare = options_.prepare;
    std::string part;
    if (!plan_->is_simple()) {
      made.model = WithOriginInPlan(made.model, name_, plan_, subgraph, number);
      prepare.name = NameOf(made.model);
      prepare.cache.reset();  // One set of the caller's own files cannot hold several steps.
      part = Text(subgraph, ":", absl::StrJoin(step.operations, ","));
      if (FallsBackFrom(step.place, *made.model)) step.fallback = FallbackFor(made.model);
    }

    const Device& device = *plan_->candidates[step.place].device;
    absl::StatusOr<std::unique_ptr<OpenCache>> cache;
    if (options_.cache && device.info().saves_work) {
      cache = OpenCache::Open(*options_.cache, source_, device.info(), prepare, part);
      if (!cache.ok()) LogIfAsked(device.info().name, ": not cached: ", cache.status().message());
    }
    if (cache.ok()) prepare.cache = (*cache)->files();
    NNHAL_ASSIGN_OR_RETURN(step.prepared, device.Prepare(made.model, prepare));
    return absl::OkStatus();
  }

  // Whether the CPU takes over if `model` fails at `place`.
  bool FallsBackFrom(Place place, const Model& model) const {
    return fallback_ != kNowhere && place != fallback_ && CanFallBack(model);
  }

  std::unique_ptr<CpuFallback> FallbackFor(const ValidatedModel& model) const {
    return std::make_unique<CpuFallback>(plan_->candidates[fallback_].device, LoaderOf(model));
  }

  const ValidatedModel& source_;
  const PoolLoans loans_ = LendPools(*source_);
  const PlanOptions& options_;
  const std::string name_;
  const std::shared_ptr<Plan> plan_;
  const Place fallback_;
  Placement placement_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> MakePlan(const ValidatedModel& model,
                                                     std::vector<Candidate> candidates,
                                                     const PlanOptions& options,
                                                     Explanation* explanation) {
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options.prepare));
  const Patience patience(options.prepare);
  if (candidates.empty()) return Unsupported("there is no device");
  std::ranges::stable_sort(candidates, {}, &Candidate::is_cpu);
  return Supervise([] { return Patience::Check(); },
                   [&] { return Planner(model, std::move(candidates), options).Run(explanation); });
}

}  // namespace nnhal::plan
