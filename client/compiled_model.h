#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/array.h"
#include "hal/device.h"

namespace nnhal {

// One argument of a run, in the caller's own memory.
template <typename Byte>
struct ArgumentBuffer {
  std::span<Byte> bytes;  // Empty if the argument is omitted.
  Dimensions dimensions;  // Completes the model's shape. Empty if there is nothing to add.

  // The shared memory that `bytes` lie in, if any. The daemon then uses them in place.
  std::shared_ptr<const Memory> memory;
};
using InputBuffer = ArgumentBuffer<const std::byte>;
using OutputBuffer = ArgumentBuffer<std::byte>;

// A model that is ready to run. Copies share it. Safe to use from many threads at once.
class CompiledModel {
 public:
  CompiledModel(std::shared_ptr<PreparedModel> prepared, DeviceInfo device);

  const DeviceInfo& device() const;
  const std::vector<InterfaceOperand>& inputs() const;
  const std::vector<InterfaceOperand>& outputs() const;

  // Runs the model once. Each input has the model's element type and a shape that the model allows,
  // and takes its quantization from the model. Outputs of unknown size get the room they need.
  absl::StatusOr<std::vector<Array>> Run(const std::vector<Array>& inputs,
                                         const ExecuteOptions& options = {}) const;

  // The same on the caller's buffers. Those that are not shared memory are copied through a pool
  // that is kept for the next run. If an output does not fit, the result says what it needs.
  absl::StatusOr<ExecutionResult> RunOn(std::span<const InputBuffer> inputs,
                                        std::span<const OutputBuffer> outputs,
                                        const ExecuteOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace nnhal
