#include "hal/deadline.h"

#include <ctime>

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

}  // namespace nnhal
