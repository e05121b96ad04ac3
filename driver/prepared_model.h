#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "driver/interpreter.h"
#include "driver/model_plan.h"
#include "driver/pool_importer.h"
#include "hal/device.h"

namespace nnhal::driver {

// Connects requests to a ModelPlan. Each run in flight has an Interpreter, and so an arena, of its
// own.
class DriverPreparedModel final : public PreparedModel {
 public:
  DriverPreparedModel(PoolImporter importer, std::shared_ptr<const ModelInterface> interface,
                      std::unique_ptr<const ModelPlan> plan);

  const ModelInterface& interface() const override { return *interface_; }
  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) const override;

 private:
  std::unique_ptr<Interpreter> TakeInterpreter() const;
  void KeepInterpreter(std::unique_ptr<Interpreter> interpreter) const;

  absl::Status BindInputs(const Request& request, Interpreter& interpreter) const;
  absl::Status BindOutputs(const Request& request, Interpreter& interpreter) const;
  absl::StatusOr<ExecutionResult> DeliverOutputs(const Request& request,
                                                 Interpreter& interpreter) const;

  const PoolImporter importer_;  // First, since it keeps the backend alive.
  const std::shared_ptr<const ModelInterface> interface_;
  const std::unique_ptr<const ModelPlan> plan_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Interpreter>> idle_;
};

}  // namespace nnhal::driver
