#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace nnhal::workers {

// This very program, started again as a worker. It shares no memory with this process, and no
// descriptor but the standard output and error. It is killed when the thread that started it ends.
// Thread-safe.
class Process {
 public:
  static absl::StatusOr<std::unique_ptr<Process>> Start(std::span<const std::string> arguments,
                                                        int control_socket);

  pid_t pid() const { return pid_; }

  // Of all its threads. 0 once it has gone.
  std::chrono::nanoseconds CpuTime() const;

  // Also ends all that it has started, unless they have left its process group.
  void Kill();

  // How it ended, as in "it was ended by SIGSEGV", or nothing if it is still there after `longest`.
  std::optional<std::string> AwaitEnd(std::chrono::milliseconds longest);

 private:
  explicit Process(pid_t pid) : pid_(pid) {}

  const pid_t pid_;
  std::mutex mutex_;  // Once it is reaped, its number may be another's.
  std::optional<std::string> ending_;
};

}  // namespace nnhal::workers
