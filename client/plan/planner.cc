#include "client/plan/planner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/plan/explain.h"
#include "client/transport/log.h"
#include "hal/base/status.h"

namespace nnhal::plan {
namespace {

absl::Status PrepareStep(const Plan& plan, const PlanOptions& options, PlanStep& step) {
  const Device& device = *plan.candidates[step.place].device;
  PrepareOptions prepare = options.prepare;
  absl::StatusOr<OpenCache> cache;
  if (options.cache) {
    const std::string part = plan.is_simple() ? ""
                                              : Text(step.model->source_subgraph, ":",
                                                     absl::StrJoin(step.operations, ","));
    cache = OpenCacheFiles(*options.cache, device.info(), prepare, part);
    if (!cache.ok()) LogIfAsked(device.info().name, ": not cached: ", cache.status().message());
  }
  if (cache.ok()) {
    prepare.cache = cache->files;
  } else if (!plan.is_simple()) {
    prepare.cache.reset();  // One set of the caller's own files cannot hold several steps.
  }
  NNHAL_ASSIGN_OR_RETURN(step.prepared, device.Prepare(step.model->model, prepare));
  return absl::OkStatus();
}

absl::Status PrepareSteps(const PlanOptions& options, Plan& plan) {
  for (auto& [index, block] : plan.blocks) {
    for (size_t i = 0; i < block.steps.size(); ++i) {
      PlanStep& step = block.steps[i];
      if (step.place == kInterpreted) continue;
      const std::string& name = plan.candidates[step.place].name;
      NNHAL_RETURN_IF_ERROR(PrepareStep(plan, options, step),
                            plan.is_simple() ? name : Text(StepLabel(index, i), " on ", name));
    }
  }
  return absl::OkStatus();
}

bool IsAllOn(const Plan& plan, Place device) {
  return plan.is_simple() && plan.main().steps[0].place == device;
}

void AddFallbacks(Plan& plan) {
  const Place cpu = FindCpu(plan.candidates);
  if (IsAllOn(plan, cpu)) return;
  const auto fallback_for = [&](const ValidatedModel& model) {
    return CanFallBack(*model) ? std::make_unique<CpuFallback>(plan.candidates[cpu].device, model)
                               : nullptr;
  };
  plan.fallback = fallback_for(plan.source);
  if (plan.is_simple()) return;
  for (auto& [index, block] : plan.blocks) {
    for (PlanStep& step : block.steps) {
      if (step.place != kInterpreted && step.place != cpu) {
        step.fallback = fallback_for(step.model->model);
      }
    }
  }
}

// The device that has no rival for anything that it supports, or kNowhere.
Place Unrivalled(const Plan& plan, Preference preference) {
  const auto last = static_cast<Place>(plan.candidates.size() - 1);
  for (Place device = 0; device < last; ++device) {
    if (IsContender(plan.candidates, device, *plan.source, preference)) return kNowhere;
  }
  return last;
}

absl::Status Prepare(const PlanOptions& options, bool may_fall_back, Plan& plan,
                     Placement& placement) {
  // Most machines have the CPU alone, and need not wait for a support query.
  if (const Place only = Unrivalled(plan, options.prepare.preference); only != kNowhere) {
    MakeSimple(only, plan);
    absl::Status status = PrepareSteps(options, plan);
    if (!absl::IsUnimplemented(status)) return status;
    plan.blocks.clear();
  }
  NNHAL_ASSIGN_OR_RETURN(placement,
                         PlaceOperations(plan.source, plan.candidates, options.prepare, plan.warn));
  absl::Status status = MakeSteps(placement, plan);
  if (status.ok()) status = PrepareSteps(options, plan);
  const Place cpu = FindCpu(plan.candidates);
  if (status.ok() || !may_fall_back || absl::IsInvalidArgument(status) ||
      !CanFallBack(*plan.source) || !CheckStillWanted(options.prepare).ok() ||
      placement.at(kMainSubgraph).OnlyPlace() == cpu) {
    return status;
  }
  plan.warn(Text("the plan could not be prepared, so the whole model runs on ",
                 plan.candidates[cpu].name, ": ", status.message()));
  MakeSimple(cpu, plan);
  return PrepareSteps(options, plan);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> MakePlan(const ValidatedModel& model,
                                                     std::vector<Candidate> candidates,
                                                     const PlanOptions& options,
                                                     Explanation* explanation) {
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options.prepare));
  if (candidates.empty()) return Unsupported("there is no device");
  std::ranges::stable_sort(candidates, {}, &Candidate::is_cpu);
  const bool may_fall_back = options.may_fall_back && candidates.back().is_cpu;
  auto plan = std::make_shared<Plan>(
      Plan{.source = model, .candidates = std::move(candidates), .warn = options.warn});
  Placement placement;
  NNHAL_RETURN_IF_ERROR(Prepare(options, may_fall_back, *plan, placement));
  if (may_fall_back) AddFallbacks(*plan);
  if (explanation != nullptr) {
    NNHAL_ASSIGN_OR_RETURN(*explanation, Explain(*plan, std::move(placement), options.prepare));
  }
  return plan;
}

}  // namespace nnhal::plan
