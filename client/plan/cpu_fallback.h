// Runs on the CPU what a device has failed to.
#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "hal/device.h"
#include "hal/validation/model_origin.h"

namespace nnhal::plan {

// Whether the CPU could run a model at all: it knows no vendor's operations.
bool CanFallBack(const Model& model);

// Loads and compiles the model when it is first needed, with the default options. Thread-safe.
class CpuFallback {
 public:
  CpuFallback(std::shared_ptr<Device> cpu, ModelLoader load)
      : cpu_(std::move(cpu)), load_(std::move(load)) {}

  // `request` was valid for another compilation of the model. Its driver buffers are copied through
  // shared memory, which for an output needs a known shape.
  absl::StatusOr<ExecutionResult> Execute(const Request& request,
                                          const ExecuteOptions& options) const;

 private:
  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepared(const ExecuteOptions& options) const;

  const std::shared_ptr<Device> cpu_;
  const ModelLoader load_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<PreparedModel> prepared_;
};

}  // namespace nnhal::plan
