#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "client/compiled_model.h"
#include "hal/device.h"

namespace nnhal {

// Shared memory through which a caller's ordinary buffers reach the daemon, one run at a time.
class StagingArea {
 public:
  // Copies the inputs in, runs `model`, and copies the outputs back.
  absl::StatusOr<ExecutionResult> Run(const PreparedModel& model,
                                      std::span<const InputBuffer> inputs,
                                      std::span<const OutputBuffer> outputs,
                                      const ExecuteOptions& options);

 private:
  std::shared_ptr<Memory> pool_;  // Replaced when it is too small.
};

}  // namespace nnhal
