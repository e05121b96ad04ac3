#include "hal/base/cpu_placement.h"

#include <gtest/gtest.h>
#include <sched.h>

namespace nnhal {
namespace {

cpu_set_t AllowedCpus() {
  cpu_set_t cpus;
  EXPECT_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
  return cpus;
}

TEST(CpuPlacementTest, AThreadMovesAndIsNotPinned) {
  const cpu_set_t before = AllowedCpus();
  if (CPU_COUNT(&before) < 2) GTEST_SKIP() << "there is no other CPU to move to";
  // Linux is free to move it back at once, but seldom does.
  int moves = 0;
  for (int round = 0; round < 20; ++round) {
    const int cpu = sched_getcpu();
    LeaveThisCpu();
    if (sched_getcpu() != cpu) ++moves;
  }
  EXPECT_GT(moves, 10);
  const cpu_set_t after = AllowedCpus();
  EXPECT_TRUE(CPU_EQUAL(&before, &after));
}

}  // namespace
}  // namespace nnhal
