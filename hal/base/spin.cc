#include "hal/base/spin.h"

#include <sched.h>

#include <algorithm>
#include <cmath>

#include "hal/base/control_group.h"

namespace nnhal {
namespace {

int AllowedCpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1u));
}

double CpusOfTime() {
  static const double kCpus = ReadControlGroupLimits().cpus.value_or(CPU_SETSIZE);
  return kCpus;
}

}  // namespace

int AvailableCpus() {
  return static_cast<int>(std::min<double>(AllowedCpus(), std::ceil(CpusOfTime())));
}

bool IsCpuTimeRationed() {
  static const bool kIsRationed = CpusOfTime() < AllowedCpus();
  return kIsRationed;
}

}  // namespace nnhal
