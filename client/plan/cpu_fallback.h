// Runs on the CPU what a device has failed to.
#pragma once

#include <memory>

#include "client/transport/renewable.h"
#include "hal/device.h"
#include "hal/validation/model_origin.h"

namespace nnhal::plan {

// Whether the CPU could run a model at all: it knows no vendor's operations.
bool CanFallBack(const Model& model);

// Loads and compiles the model when it is first needed, with the default options. Thread-safe.
class CpuFallback {
 public:
  CpuFallback(std::shared_ptr<Device> cpu, ModelLoader load);

  // `request` was valid for another compilation of the model. Its driver buffers are copied through
  // shared memory, which for an output needs a known shape.
  absl::StatusOr<ExecutionResult> Execute(const Request& request,
                                          const ExecuteOptions& options) const;

 private:
  const Renewable<PreparedModel> prepared_;
};

}  // namespace nnhal::plan
