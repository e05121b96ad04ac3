#pragma once

#include <sys/types.h>

#include <memory>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"

namespace nnhal {

// A child process that serves one client over inherited sockets. It exits when the companion socket
// closes, which covers a crash of this process too. PR_SET_PDEATHSIG would not do, since it fires
// when the spawning *thread* ends.
class PrivateDaemon {
 public:
  struct Started {
    std::unique_ptr<PrivateDaemon> daemon;
    UniqueFd rpc;
    UniqueFd companion;
  };

  // Runs the program that NNHAL_DAEMON names, or else nnhald beside this library or program.
  static absl::StatusOr<Started> Start(int threads);

  explicit PrivateDaemon(pid_t pid) : pid_(pid) {}
  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;

  // Reaps the child, whose companion socket must have been closed. One that does not exit is
  // killed.
  ~PrivateDaemon();

 private:
  const pid_t pid_;
};

}  // namespace nnhal
