#include "hal/base/control_group.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace nnhal {
namespace {

namespace fs = std::filesystem;

constexpr const char* kVersion2 = "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

class ControlGroupTest : public testing::Test {
 protected:
  ~ControlGroupTest() override { fs::remove_all(root); }

  void Write(const fs::path& path, const std::string& text) const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << "\n";
  }
  void Set(const fs::path& path, const std::string& text) const {
    Write("sys/fs/cgroup" / path, text);
  }
  void Join(const std::string& groups, const std::string& mounts) const {
    Write("proc/self/cgroup", groups);
    Write("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }
  ControlGroupLimits Read() const { return ReadControlGroupLimits(root); }

  const fs::path root = testing::TempDir() + "control-group-" + std::to_string(getpid());
};

TEST_F(ControlGroupTest, ThereMayBeNoLimitOrNoGroup) {
  EXPECT_FALSE(Read().memory_bytes);
  Join("0::/a", kVersion2);
  Set("a/memory.max", "max");
  Set("a/cpu.max", "max 100000");
  Set("a/pids.max", "max");
  const ControlGroupLimits limits = Read();
  EXPECT_FALSE(limits.memory_bytes || limits.cpus || limits.threads);
}

TEST_F(ControlGroupTest, TheTightestOfNestedLimitsHolds) {
  Join("0::/a/b:c/d", kVersion2);
  Set("a/memory.max", "4000");
  Set("a/b:c/memory.high", "3000");
  Set("a/b:c/d/memory.max", "5000");
  Set("a/other/memory.max", "1");
  Set("a/cpu.max", "75000 50000");
  Set("a/b:c/d/cpu.max", "400000 100000");
  Set("a/b:c/d/pids.max", "70");
  const ControlGroupLimits limits = Read();
  EXPECT_EQ(limits.memory_bytes, 3000);
  EXPECT_EQ(limits.cpus, 1.5);
  EXPECT_EQ(limits.threads, 70);
}

TEST_F(ControlGroupTest, AContainerWithItsOwnNamespaceIsAtTheTop) {
  Join("0::/", kVersion2);
  Set("memory.max", "2000");
  EXPECT_EQ(Read().memory_bytes, 2000);
}

TEST_F(ControlGroupTest, Version1HasATreeForEachController) {
  Join("5:cpuset:/\n4:memory:/m/n\n3:cpu,cpuacct:/c\n1:name=systemd:/s\n0::/u",
       "31 1 0:1 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
       "32 1 0:2 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
       "33 1 0:3 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
       "34 1 0:4 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw");
  Set("memory/m/n/memory.limit_in_bytes", "9223372036854771712");
  Set("memory/c/memory.limit_in_bytes", "1");
  Set("cpu,cpuacct/cpu.cfs_quota_us", "-1");
  Set("cpu,cpuacct/cpu.cfs_period_us", "100000");
  EXPECT_FALSE(Read().memory_bytes || Read().cpus);

  Set("memory/m/memory.limit_in_bytes", "6000");
  Set("cpu,cpuacct/c/cpu.cfs_quota_us", "50000");
  Set("cpu,cpuacct/c/cpu.cfs_period_us", "100000");
  EXPECT_EQ(Read().memory_bytes, 6000);
  EXPECT_EQ(Read().cpus, 0.5);
}

TEST_F(ControlGroupTest, AContainerOfVersion1SeesOnlyItsOwnBranch) {
  Join("4:memory:/pod/box",
       "31 1 0:1 /pod/box /sys/fs/cgroup/the\\040memory ro - cgroup cgroup rw,memory\n"
       "32 1 0:1 /pod/boxes /sys/fs/cgroup/another ro - cgroup cgroup rw,memory");
  Set("another/memory.limit_in_bytes", "1");
  Set("the memory/memory.limit_in_bytes", "8000");
  EXPECT_EQ(Read().memory_bytes, 8000);
  Set("the memory/memory.stat", "cache 5\nhierarchical_memory_limit 7000\ntotal_cache 5");
  EXPECT_EQ(Read().memory_bytes, 7000);
}

}  // namespace
}  // namespace nnhal
