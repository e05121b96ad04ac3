#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/array.h"
#include "hal/device.h"

namespace nnhal {

// A model that is ready to run. Copies share it. Safe to use from many threads at once.
class CompiledModel {
 public:
  CompiledModel(std::shared_ptr<PreparedModel> prepared, DeviceInfo device);

  const DeviceInfo& device() const;
  const std::vector<InterfaceOperand>& inputs() const;
  const std::vector<InterfaceOperand>& outputs() const;

  // For requests that name their own pools, and so copy nothing.
  const std::shared_ptr<PreparedModel>& prepared() const;

  // Runs the model once. Each input has the model's element type and a shape that the model allows,
  // and takes its quantization from the model. Outputs of unknown size get the room they need.
  // Inputs and outputs pass through shared memory that is kept for the next run.
  absl::StatusOr<std::vector<Array>> Run(const std::vector<Array>& inputs,
                                         const ExecuteOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace nnhal
