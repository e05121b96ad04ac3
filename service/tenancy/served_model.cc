#include "service/tenancy/served_model.h"

#include "hal/device/fenced_run.h"

namespace nnhal::service {

absl::StatusOr<ExecutionResult> ServedModel::Execute(const ValidatedRequest& request,
                                                     const ExecuteOptions& options,
                                                     std::chrono::nanoseconds* duration) const {
  const ModelMeter::InFlight in_flight(*meter_);
  const auto start = BootClock::now();
  absl::StatusOr<ExecutionResult> result = prepared_->Execute(request, options);
  const std::chrono::nanoseconds elapsed = BootClock::now() - start;
  // Then the client has only learnt how much room it needs, and nothing has run.
  const bool is_a_probe = options.spill_outputs && result.ok() && !result->has_values();
  if (!is_a_probe) meter_->Count(result.status(), elapsed);
  if (duration != nullptr) *duration = elapsed;
  return result;
}

absl::StatusOr<std::shared_ptr<FencedRun>> ServedModel::ExecuteFenced(
    const ValidatedRequest& request, const ExecuteOptions& options, FenceOptions fences) const {
  fences.held =
      Bundle(std::make_shared<ModelMeter::InFlight>(*meter_), meter_, std::move(fences.held));
  absl::StatusOr<std::shared_ptr<FencedRun>> run =
      prepared_->ExecuteFenced(request, options, std::move(fences));
  if (run.ok()) {
    WhenEnded(**run, [meter = meter_](const absl::Status& outcome, auto duration) {
      meter->Count(outcome, duration);
    });
  }
  return run;
}

}  // namespace nnhal::service
