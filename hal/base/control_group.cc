#include "hal/base/control_group.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace nnhal {
namespace {

namespace fs = std::filesystem;

// Version 1 writes "no limit" as the largest number of whole pages.
constexpr int64_t kUnlimited = int64_t{1} << 62;

// A line of /proc/self/cgroup.
struct Membership {
  std::string controllers;  // Such as "cpu,cpuacct". Version 2 has none.
  fs::path group;
};

// A line of /proc/self/mountinfo.
struct Mount {
  fs::path top;  // The group that is mounted, which in a container may not be the root.
  fs::path point;
  std::string type;
  std::string options;
};

// A space in a path is written as \040.
std::string Unescaped(std::string text) {
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos && at + 3 < text.size();) {
    const auto digit = [&](size_t place) { return text[at + place] - '0'; };
    text.replace(at, 4, 1, static_cast<char>(64 * digit(1) + 8 * digit(2) + digit(3)));
    ++at;
  }
  return text;
}

std::vector<Membership> ReadMemberships(const fs::path& root) {
  std::vector<Membership> memberships;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(file, id, ':') &&
                                           std::getline(file, controllers, ':') &&
                                           std::getline(file, group);) {
    memberships.push_back({controllers, group});
  }
  return memberships;
}

std::vector<Mount> ReadMounts(const fs::path& root) {
  std::vector<Mount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    const std::vector<std::string> fields{std::istream_iterator<std::string>(words), {}};
    const auto dash = std::ranges::find(fields, "-");  // It ends the optional fields.
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    mounts.push_back({Unescaped(fields[3]), Unescaped(fields[4]), dash[1], fields.back()});
  }
  return mounts;
}

bool Shows(const Mount& mount, const Membership& membership) {
  if (membership.controllers.empty()) return mount.type == "cgroup2";
  const std::string first = membership.controllers.substr(0, membership.controllers.find(','));
  return mount.type == "cgroup" &&
         ("," + mount.options + ",").find("," + first + ",") != std::string::npos;
}

// Empty for "max", for -1, and for a file that is not there.
std::optional<int64_t> NextLimit(std::istream& file) {
  int64_t limit = 0;
  return file >> limit && limit > 0 && limit < kUnlimited ? std::optional(limit) : std::nullopt;
}

std::optional<int64_t> LimitIn(const fs::path& path) {
  std::ifstream file(path);
  return NextLimit(file);
}

// Version 1 also tells the limit of groups above those that are mounted.
std::optional<int64_t> InheritedMemoryLimit(const fs::path& group) {
  std::ifstream file(group / "memory.stat");
  for (std::string word; file >> word;) {
    if (word == "hierarchical_memory_limit") return NextLimit(file);
  }
  return std::nullopt;
}

std::optional<double> Cpus(std::optional<int64_t> quota, std::optional<int64_t> period) {
  if (!quota || !period) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

template <typename T>
void Tighten(std::optional<T>& limit, std::optional<T> other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

// A group has only the files of its own version and controllers.
void AddLimits(const fs::path& group, ControlGroupLimits& limits) {
  // Past memory.high the whole process is stalled, which is as bad for clients as its end.
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    Tighten(limits.memory_bytes, LimitIn(group / name));
  }
  Tighten(limits.memory_bytes, InheritedMemoryLimit(group));
  Tighten(limits.threads, LimitIn(group / "pids.max"));
  Tighten(limits.cpus,
          Cpus(LimitIn(group / "cpu.cfs_quota_us"), LimitIn(group / "cpu.cfs_period_us")));
  std::ifstream bandwidth(group / "cpu.max");
  const std::optional<int64_t> quota = NextLimit(bandwidth);
  Tighten(limits.cpus, Cpus(quota, NextLimit(bandwidth)));
}

}  // namespace

ControlGroupLimits ReadControlGroupLimits(const fs::path& root) {
  ControlGroupLimits limits;
  const std::vector<Mount> mounts = ReadMounts(root);
  for (const Membership& membership : ReadMemberships(root)) {
    for (const Mount& mount : mounts) {
      if (!Shows(mount, membership)) continue;
      const fs::path below = membership.group.lexically_relative(mount.top);
      if (below.empty() || *below.begin() == "..") continue;  // It shows another branch.
      fs::path group = root / mount.point.relative_path();
      AddLimits(group, limits);
      for (const fs::path& name : below) {
        if (name != ".") AddLimits(group /= name, limits);
      }
    }
  }
  return limits;
}

}  // namespace nnhal
