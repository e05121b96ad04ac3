// The device under test, with nothing in between that would check a model or a request first.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "hal/device.h"

namespace nnhal::vts {

// Runs a prepared model, and releases it when destroyed.
using Executor =
    std::function<absl::StatusOr<ExecutionResult>(const Request&, const ExecuteOptions&)>;

class Target {
 public:
  virtual ~Target() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const Model& model) const = 0;
  virtual absl::StatusOr<Executor> Prepare(const Model& model,
                                           const PrepareOptions& options) const = 0;

  // Offers part of any file as a pool, which a Memory could not describe if it is illegal.
  virtual absl::Status HandOver(int fd, int64_t offset, int64_t size, int protection) const = 0;
};

// `device` behind the validator, as a daemon would serve it.
std::unique_ptr<Target> InProcess(std::shared_ptr<Device> device);

}  // namespace nnhal::vts
