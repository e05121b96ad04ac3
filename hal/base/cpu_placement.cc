#include "hal/base/cpu_placement.h"

#include <sched.h>

#include <algorithm>
#include <fstream>

#include "hal/base/spin.h"

namespace nnhal {
namespace {

// The fourth field counts the threads of the whole machine that are running or ready to.
bool HasIdleCpu() {
  std::ifstream file("/proc/loadavg");
  double average = 0;
  int runnable = 0;
  return file >> average >> average >> average >> runnable && runnable < AvailableCpus();
}

}  // namespace

void LeaveThisCpu(int least_cpus) {
  const int cpu = sched_getcpu();
  cpu_set_t allowed;
  if (cpu < 0 || sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
      CPU_COUNT(&allowed) < least_cpus) {
    return;
  }
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0) {
    sched_setaffinity(0, sizeof(allowed), &allowed);
  }
}

void IdleCpuSeeker::MoveIfOneIsIdle() {
  constexpr std::chrono::nanoseconds kShortest = std::chrono::microseconds(200);
  constexpr std::chrono::nanoseconds kLongest = std::chrono::milliseconds(8);
  if (!HasPassed(next_look_)) return;
  const bool moves = HasIdleCpu();
  if (moves) LeaveThisCpu();
  interval_ = moves ? kShortest : std::clamp(2 * interval_, kShortest, kLongest);
  next_look_ = DeadlineAfter(interval_);
}

}  // namespace nnhal
