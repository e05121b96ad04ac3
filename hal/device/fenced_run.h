#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "hal/device.h"

namespace nnhal {

struct FencedWork {
  std::function<absl::StatusOr<ExecutionResult>(const ExecuteOptions&)> run;
  std::function<void()> abandon;  // If set, called in place of `run` when the wait fails.
};

// Validates the options, and starts a thread that waits for the fences and does the work. The
// thread lets go of `work` before it signals. It does not keep the wait fences themselves alive, so
// one that is dropped unsignalled puts the run in error.
absl::StatusOr<std::shared_ptr<FencedRun>> StartFencedRun(FencedWork work, ExecuteOptions options,
                                                          FenceOptions fences);

// Takes the outcome of a run, and the time from the end of its wait to its own.
using RunObserver = std::function<void(const absl::Status&, std::chrono::nanoseconds)>;

// Calls `observer` just before `run` signals, or at once if it has ended. A run has one observer,
// and only if it came from StartFencedRun.
void WhenEnded(FencedRun& run, RunObserver observer);

}  // namespace nnhal
