#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/argument_buffer.h"
#include "hal/device.h"

namespace nnhal {

// Is shown one output of a run, with its resolved shape. The bytes last only until it returns.
using OutputReceiver = absl::FunctionRef<void(size_t index, const Dimensions& shape,
                                              std::span<const std::byte> bytes)>;

// Turns a caller's buffers into a request, with shared memory through which the ordinary ones reach
// the daemon. It serves one run at a time.
class StagingArea {
 public:
  // Keeps the last request if it has the same layout.
  absl::Status Bind(const ModelInterface& interface, std::span<const InputBuffer> inputs,
                    std::span<const OutputBuffer> outputs);
  const ValidatedRequest& request() const { return *request_; }

  // Copies the inputs in, runs, and copies the outputs back. The buffers are those of Bind.
  absl::StatusOr<ExecutionResult> Run(Burst& burst, const ModelInterface& interface,
                                      std::span<const InputBuffer> inputs,
                                      std::span<const OutputBuffer> outputs,
                                      const ExecuteOptions& options);

  // Binds and runs, with room of its own for the outputs, which grows to what they need.
  absl::Status RunFor(OutputReceiver receiver, Burst& burst, const ModelInterface& interface,
                      std::span<const InputBuffer> inputs, ExecuteOptions options);

  // Lets go of the request, if it holds memory or buffers of the caller's.
  void ForgetCallersPools();

 private:
  absl::Status AdoptNextLayout(const ModelInterface& interface, int64_t staged_bytes);
  absl::StatusOr<ExecutionResult> CopyInAndRun(Burst& burst, std::span<const InputBuffer> inputs,
                                               const ExecuteOptions& options);

  std::shared_ptr<Memory> pool_;  // Replaced when it is too small.
  Request layout_;                // As it was before validation.
  Request next_layout_;           // Kept for its capacity.
  std::optional<ValidatedRequest> request_;
  std::vector<int64_t> rooms_;  // For each output of RunFor.
};

}  // namespace nnhal
