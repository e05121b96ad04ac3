#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/argument_buffer.h"
#include "hal/device.h"

namespace nnhal {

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

  // Lets go of the request, if it holds memory or buffers of the caller's.
  void ForgetCallersPools();

 private:
  std::shared_ptr<Memory> pool_;  // Replaced when it is too small.
  Request layout_;                // As it was before validation.
  Request next_layout_;           // Kept for its capacity.
  std::optional<ValidatedRequest> request_;
};

}  // namespace nnhal
