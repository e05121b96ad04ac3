#include "hal/device/loop_stepping.h"

#include <algorithm>

#include "hal/base/status.h"

namespace nnhal {

absl::Status LoopTimedOut(std::chrono::nanoseconds timeout, int64_t passes) {
  return absl::DeadlineExceededError(
      Text("the loop timeout of ", timeout.count(), " ns ran out after ", passes, " passes"));
}

absl::Status StepThroughLoop(const LoopClock& clock, std::chrono::nanoseconds timeout,
                             Deadline enclosing,
                             absl::FunctionRef<absl::StatusOr<bool>(Deadline)> test,
                             absl::FunctionRef<absl::Status(Deadline)> pass) {
  const Deadline end = std::min(enclosing, clock.now() + timeout);
  for (int64_t passes = 0;; ++passes) {
    NNHAL_ASSIGN_OR_RETURN(const bool again, test(end));
    if (!again) return absl::OkStatus();
    if (clock.now() >= end) return LoopTimedOut(timeout, passes);
    NNHAL_RETURN_IF_ERROR(pass(end));
  }
}

}  // namespace nnhal
