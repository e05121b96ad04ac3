#include "hal/base/spin.h"

#include <sched.h>

#include <algorithm>

namespace nnhal {

int AvailableCpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1u));
}

}  // namespace nnhal
