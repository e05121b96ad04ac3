#include "service/monitoring/processes.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "hal/base/text.h"

namespace nnhal::service {

std::string ProgramOf(pid_t pid) {
  std::string name;
  if (pid > 0) std::getline(std::ifstream(Text("/proc/", pid, "/comm")), name);
  return name;
}

int64_t ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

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
