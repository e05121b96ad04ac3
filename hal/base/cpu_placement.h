// Linux may wake a thread on its waker's CPU, and leave both there for many milliseconds while
// another stands idle. These let one of the two move.
#pragma once

#include <chrono>

#include "hal/base/deadline.h"

namespace nnhal {

// Moves the calling thread off its CPU, without pinning it, if it may run on at least `least_cpus`.
void LeaveThisCpu(int least_cpus = 2);

// For a thread that would wait behind other work if it moved on a busy machine. One thread uses it.
class IdleCpuSeeker {
 public:
  // Leaves this CPU if another is sure to be idle. Finding out takes microseconds, so it looks ever
  // more seldom while none is.
  void MoveIfOneIsIdle();

 private:
  Deadline next_look_;
  std::chrono::nanoseconds interval_{0};
};

}  // namespace nnhal
