#include "hal/base/deadline.h"

#include <algorithm>

namespace nnhal {

BootClock::time_point BootClock::now() {
  timespec time = {};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time_point(std::chrono::seconds(time.tv_sec) + duration(time.tv_nsec));
}

Deadline DeadlineAfter(std::chrono::nanoseconds timeout) {
  const Deadline now = BootClock::now();
  return timeout >= kNoDeadline - now ? kNoDeadline : now + timeout;
}

std::chrono::nanoseconds TimeUntil(Deadline deadline) {
  const Deadline now = BootClock::now();
  return std::clamp<Deadline>(deadline, now, now + std::chrono::days(1)) - now;
}

timespec ToTimespec(std::chrono::nanoseconds duration) {
  return {duration / std::chrono::seconds(1), (duration % std::chrono::seconds(1)).count()};
}

}  // namespace nnhal
