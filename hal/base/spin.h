#pragma once

#include <atomic>
#include <thread>

namespace nnhal {

// Polls, by default for a microsecond or two. If `is_done` still fails, it offers the core to other
// threads: the one that is being waited for may need it, and so may those that carry requests and
// replies.
template <typename Condition>
bool PollThenYield(const Condition& is_done, int polls = 64) {
  for (int i = 0; i < polls; ++i) {
    if (is_done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

// How many of this process's devices are working on a slice. No one should spin while one is.
inline std::atomic<int> busy_devices = 0;

// How many threads that help with slices are working or polling, and so each hold a CPU.
inline std::atomic<int> awake_helpers = 0;

// How many CPUs the calling thread can keep busy: those that it may run on, or fewer if its control
// group has the time of fewer.
int AvailableCpus();

// Whether a control group gives this process less time than its CPUs have. Spinning then uses up
// time that work needs, even on a CPU that would be idle.
bool IsCpuTimeRationed();

}  // namespace nnhal
