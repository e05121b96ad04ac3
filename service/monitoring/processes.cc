#include "service/monitoring/processes.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "hal/base/text.h"
#include "hal/base/unique_id.h"

namespace nnhal::service {
namespace {

int64_t ResidentBytesOf(const std::string& process) {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/" + process + "/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace
namespace {

// How many PID namespaces a process is in, or 0 if it cannot be seen. Which ones they are, only
// those who may trace it are told.
int64_t NamespaceDepth(const std::string& process) {
  std::ifstream status(process + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("NSpid:")) return std::ranges::count(line, '\t');
  }
  return 0;
}

}  // namespace

std::string ProgramOf(pid_t pid) {
  std::string name;
  if (pid > 0) std::getline(std::ifstream(Text("/proc/", pid, "/comm")), name);
  return name;
}

std::string ContainerOf(pid_t pid) {
  static const int64_t own_depth = NamespaceDepth("/proc/self");
  const std::string process = Text("/proc/", pid);
  if (pid > 0 && NamespaceDepth(process) == own_depth) return "";
  std::string groups;
  std::getline(std::ifstream(process + "/cgroup"), groups, '\0');
  return groups.empty() ? Text(UniqueId()) : groups;
}

int64_t ResidentBytes(pid_t pid) { return ResidentBytesOf(Text(pid)); }

int64_t ResidentBytes() { return ResidentBytesOf("self"); }

int64_t OpenDescriptors() {
  int64_t count = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end;
       !error && entry != end; entry.increment(error)) {
    ++count;
  }
  return count;
}

double CpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace nnhal::service
