#include "driver/runtime/prepared_model.h"

#include <optional>
#include <utility>

#include "driver/compile/describe.h"
#include "driver/compile/work_size.h"
#include "driver/runtime/overlapping_scheduler.h"
#include "driver/runtime/request_binding.h"
#include "driver/runtime/serial_scheduler.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/device/fenced_run.h"

namespace nnhal::driver {
namespace {

// After a peak of concurrent runs, the interpreters beyond this many are freed.
constexpr size_t kMaxIdleInterpreters = 4;

std::unique_ptr<Scheduler> SchedulerFor(const BackendInfo& backend) {
  if (backend.queues > 1) return std::make_unique<OverlappingScheduler>(backend.queues);
  return std::make_unique<SerialScheduler>();
}

}  // namespace

DeviceCore::DeviceCore(std::shared_ptr<Backend> owned)
    : backend(owned),
      importer(std::move(owned)),
      arenas(*backend),
      scheduler(SchedulerFor(backend->info())) {}

DriverPreparedModel::DriverPreparedModel(std::shared_ptr<DeviceCore> device,
                                         const ModelInterface& interface,
                                         std::unique_ptr<const ModelPlan> plan,
                                         std::shared_ptr<const void> charge,
                                         const PrepareOptions& options)
    : PreparedModel(interface),
      device_(std::move(device)),
      ticket_{*device_->scheduler, device_->scheduler->ShareOf(options.tenant), options.priority},
      memory_(options.tenant.memory),
      charge_(std::move(charge)),
      borrower_(device_->arenas, options.tenant),
      plan_(std::move(plan)) {}

absl::StatusOr<ExecutionResult> DriverPreparedModel::Execute(const ValidatedRequest& request,
                                                             const ExecuteOptions& options) const {
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
  absl::StatusOr<ExecutionResult> result = Run(request, options);
  if (!result.ok()) InvalidateOutputs(request);
  return result;
}

absl::StatusOr<std::shared_ptr<FencedRun>> DriverPreparedModel::ExecuteFenced(
    const ValidatedRequest& request, const ExecuteOptions& options, FenceOptions fences) const {
  NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
  NNHAL_RETURN_IF_ERROR(ValidateForFencedRun(request, interface()));
  const auto kept = std::make_shared<const ValidatedRequest>(request);
  return StartFencedRun(
      {.run = [model = shared_from_this(),
               kept](const ExecuteOptions& now) { return model->Execute(*kept, now); },
       .abandon = [kept] { InvalidateOutputs(*kept); }},
      options, std::move(fences));
}

absl::StatusOr<ModelDescription> DriverPreparedModel::Describe() const {
  return DescribePlan(*plan_);
}

HeldMemory DriverPreparedModel::held_memory() const {
  HeldMemory held = plan_->weights->held();
  held.own_bytes += borrower_.bytes();
  return held;
}

absl::StatusOr<ExecutionResult> DriverPreparedModel::Run(const ValidatedRequest& request,
                                                         const ExecuteOptions& options) const {
  const auto start = options.measure_timing ? BootClock::now() : BootClock::time_point();
  std::optional<Profiler> profiler;
  if (options.profile) profiler.emplace();
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Interpreter> interpreter, TakeInterpreter());
  RequestBinding binding(request, interface(), device_->importer, *interpreter);
  const auto is_wanted = [&] { return CheckStillWanted(options); };
  NNHAL_RETURN_IF_ERROR(Supervise(is_wanted, [&] { return binding.Bind(); }));
  NNHAL_RETURN_IF_ERROR(interpreter->Run(options, profiler ? &*profiler : nullptr));
  NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, Supervise(is_wanted, [&] {
                           return binding.Deliver(options.spill_outputs ? &memory_ : nullptr);
                         }));
  NNHAL_RETURN_IF_ERROR(is_wanted());  // A run that ends late has failed.

  for (size_t i = 0; i < request->outputs.size(); ++i) interpreter->output(i) = {};
  for (size_t i = 0; i < request->inputs.size(); ++i) interpreter->input(i) = {};
  if (options.measure_timing && result.has_values()) {
    result.timing = Timing{interpreter->time_on_device(), BootClock::now() - start};
  }
  if (profiler) result.profile = std::move(*profiler).Finish();
  KeepInterpreter(std::move(interpreter));
  return result;
}

absl::StatusOr<std::shared_ptr<Interpreter>> DriverPreparedModel::TakeInterpreter() const {
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    std::shared_ptr<Interpreter> interpreter = std::move(idle_.back());
    idle_.pop_back();
    return interpreter;
  }
  NNHAL_ASSIGN_OR_RETURN(Charge charge, memory_.Take(EstimateRunBytes(*plan_)));
  return Bundle(std::make_shared<Interpreter>(*plan_, *device_->backend, ticket_, borrower_),
                std::move(charge));
}

void DriverPreparedModel::DropInterpreters() {
  std::vector<std::shared_ptr<Interpreter>> dropped;  // Freed after the lock.
  const std::scoped_lock lock(mutex_);
  dropped.swap(idle_);
}

void DriverPreparedModel::KeepInterpreter(std::shared_ptr<Interpreter> interpreter) const {
  interpreter->buffers().EndRun();
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < kMaxIdleInterpreters) idle_.push_back(std::move(interpreter));
}

}  // namespace nnhal::driver
