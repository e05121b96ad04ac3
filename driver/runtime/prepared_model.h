#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "driver/compile/model_plan.h"
#include "driver/runtime/interpreter.h"
#include "driver/runtime/pool_importer.h"
#include "driver/runtime/scheduler.h"
#include "hal/device.h"

namespace nnhal::driver {

// What all models of one device share, and keep alive.
struct DeviceCore {
  explicit DeviceCore(std::shared_ptr<Backend> owned);

  const std::shared_ptr<Backend> backend;
  const PoolImporter importer;
  Arenas arenas;
  const std::unique_ptr<Scheduler> scheduler;
};

// Runs requests on a ModelPlan. Each run in flight has an Interpreter of its own.
class DriverPreparedModel final : public PreparedModel {
 public:
  // `charge` is for the plan.
  DriverPreparedModel(std::shared_ptr<DeviceCore> device, const ModelInterface& interface,
                      std::unique_ptr<const ModelPlan> plan, std::shared_ptr<const void> charge,
                      const PrepareOptions& options);

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) const override;
  absl::StatusOr<std::shared_ptr<FencedRun>> ExecuteFenced(const ValidatedRequest& request,
                                                           const ExecuteOptions& options,
                                                           FenceOptions fences) const override;

  absl::StatusOr<ModelDescription> Describe() const override;

  int host_threads() const override { return device_->backend->info().host_threads; }
  HeldMemory held_memory() const override;

  const DeviceCore& device() const { return *device_; }
  const Quota& memory() const { return memory_; }

 private:
  absl::StatusOr<ExecutionResult> Run(const ValidatedRequest& request,
                                      const ExecuteOptions& options) const;
  absl::StatusOr<std::shared_ptr<Interpreter>> TakeInterpreter() const;
  void KeepInterpreter(std::shared_ptr<Interpreter> interpreter) const;
  void DropInterpreters();

  const std::shared_ptr<DeviceCore> device_;  // First, since it keeps the backend alive.
  const Ticket ticket_;
  const Quota memory_;
  const std::shared_ptr<const void> charge_;
  mutable Borrower borrower_;
  const std::unique_ptr<const ModelPlan> plan_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<Interpreter>> idle_;
  const std::shared_ptr<const void> as_cache_ = memory_.AddCache([this] { DropInterpreters(); });
};

}  // namespace nnhal::driver
