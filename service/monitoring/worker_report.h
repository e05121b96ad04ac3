#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace nnhal::service {

// What a worker is doing, as status_service.proto describes it.
struct WorkerReport {
  enum class State : uint8_t { kUnused, kStarting, kRunning, kWaiting };

  std::vector<std::string> devices;
  State state = State::kUnused;
  int64_t restarts = 0;
  pid_t pid = 0;
  std::string last_failure;
};

// Any thread may call it.
using WorkerReporter = std::function<WorkerReport()>;

}  // namespace nnhal::service
