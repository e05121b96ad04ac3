// How a WHILE is interpreted, by the driver on one device and by the SDK across several.
#pragma once

#include <chrono>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/base/deadline.h"

namespace nnhal {

// Measures a run's own time, by which its loops time out. It stands still while the run waits for
// the work of others, so its times are behind those of BootClock.
struct LoopClock {
  Deadline now() const { return BootClock::now() - waited; }

  std::chrono::nanoseconds waited{0};
};

// The error of a loop whose timeout has run out.
absl::Status LoopTimedOut(std::chrono::nanoseconds timeout, int64_t passes);

// Calls `test` before each `pass`, until it says false. The timeout starts now, and `clock` is read
// only after a test that says true, so a loop that has finished never times out. `enclosing` is the
// earliest timeout of the loops around this one, and both functions get the same for those inside
// it.
absl::Status StepThroughLoop(const LoopClock& clock, std::chrono::nanoseconds timeout,
                             Deadline enclosing,
                             absl::FunctionRef<absl::StatusOr<bool>(Deadline)> test,
                             absl::FunctionRef<absl::Status(Deadline)> pass);

}  // namespace nnhal
