#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/argument_buffer.h"
#include "client/array.h"
#include "client/transport/staging_area.h"
#include "hal/device.h"

namespace nnhal {

struct BufferUse;

// A run that goes on in the background, even if this is dropped.
class PendingRun {
 public:
  // Signals when the run has ended.
  std::shared_ptr<const SyncFence> fence() const { return {state_, &state_->done}; }

  absl::StatusOr<std::vector<Array>> Wait() const {
    NNHAL_RETURN_IF_ERROR(state_->done.Wait());
    return state_->outputs;
  }

 private:
  friend class CompiledModel;
  struct State {
    Fence done;
    std::vector<Array> outputs;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// A model that is ready to run. Copies share it. Repeated runs go through a burst. Safe to use from
// many threads at once.
class CompiledModel {
 public:
  CompiledModel(std::shared_ptr<PreparedModel> prepared, std::shared_ptr<Device> device);

  const DeviceInfo& device() const;  // If there are several, the one with the most operations.
  const std::shared_ptr<PreparedModel>& prepared() const;
  const std::vector<InterfaceOperand>& inputs() const;
  const std::vector<InterfaceOperand>& outputs() const;

  // Runs the model once. Each input has the model's element type and a shape that the model allows,
  // and takes its quantization from the model. Outputs of unknown size get the room they need,
  // at no second run. An empty array leaves out an optional input, and is an empty tensor for any
  // other.
  absl::StatusOr<std::vector<Array>> Run(const std::vector<Array>& inputs,
                                         const ExecuteOptions& options = {}) const;

  // The same on the caller's own inputs. If it succeeds, `receiver` is shown each output in turn.
  absl::Status RunFor(OutputReceiver receiver, std::span<const InputBuffer> inputs,
                      const ExecuteOptions& options = {}) const;

  // As Run, in the background.
  PendingRun RunAsync(std::vector<Array> inputs, ExecuteOptions options = {}) const;

  // Runs on the caller's buffers. Those that are not shared memory are copied through a pool
  // that is kept for the next run. If an output does not fit, the result says what it needs.
  absl::StatusOr<ExecutionResult> RunOn(std::span<const InputBuffer> inputs,
                                        std::span<const OutputBuffer> outputs,
                                        const ExecuteOptions& options = {}) const;

  // Returns at once, and runs when the wait fences have signalled. Every output's shape must be
  // known, and the buffers must last until the result signals. If all are shared memory or driver
  // buffers, and the run has no time limit and cannot be cancelled, the daemon does the waiting.
  // A chain of such runs needs nothing more of this process.
  absl::StatusOr<std::shared_ptr<FencedRun>> Start(std::span<const InputBuffer> inputs,
                                                   std::span<const OutputBuffer> outputs,
                                                   FenceOptions fences = {},
                                                   const ExecuteOptions& options = {}) const;

 private:
  friend class Execution;
  friend class Instance;
  friend absl::StatusOr<std::shared_ptr<DriverBuffer>> AllocateBuffer(
      std::span<const BufferUse> uses, Dimensions shape);

  const std::shared_ptr<Device>& owner() const;  // The device that device() tells of.
  absl::StatusOr<ExecutionResult> RunThrough(StagingArea& area, std::span<const InputBuffer> inputs,
                                             std::span<const OutputBuffer> outputs,
                                             const ExecuteOptions& options) const;

  struct State;
  std::shared_ptr<State> state_;
};

// Whether `array` will do for that input of Run.
absl::Status CheckInput(const Array& array, const InterfaceOperand& input);

// `array` as an argument of RunOn or Start, with the meaning that Run gives it. It borrows the
// bytes.
InputBuffer InputBufferOf(const Array& array, const InterfaceOperand& input);

// An input or output that a driver buffer may stand for.
struct BufferUse {
  CompiledModel model;
  Direction direction = Direction::kInput;
  int32_t index = 0;
  float probability = 1;
};

// The allocation that `uses` describe. `shape` adds to what their operands say.
absl::StatusOr<ValidatedAllocation> DescribeBuffer(std::span<const BufferUse> uses,
                                                   Dimensions shape = {});

// Memory on the one device that reads and writes all of `uses`.
absl::StatusOr<std::shared_ptr<DriverBuffer>> AllocateBuffer(std::span<const BufferUse> uses,
                                                             Dimensions shape = {});

}  // namespace nnhal
