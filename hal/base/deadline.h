// Deadlines are absolute times on CLOCK_BOOTTIME, which all processes of a machine share.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace nnhal {

struct BootClock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<BootClock>;
  static constexpr bool is_steady = true;

  static time_point now();
};

using Deadline = BootClock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();

// `timeout` from now. One too long to represent gives kNoDeadline.
Deadline DeadlineAfter(std::chrono::nanoseconds timeout);

// What is left of it: at least 0, and at most a day, so that no wait's own arithmetic overflows.
std::chrono::nanoseconds TimeUntil(Deadline deadline);

timespec ToTimespec(std::chrono::nanoseconds duration);

inline bool HasPassed(Deadline deadline) {
  return deadline != kNoDeadline && BootClock::now() >= deadline;
}

}  // namespace nnhal
