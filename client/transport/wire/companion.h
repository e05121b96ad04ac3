#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport/connection.h"
#include "hal/base/fork.h"
#include "nnhal/v1/handover.pb.h"

namespace nnhal::wire {

// The client's end of a companion socket. A forked child does not get it, and so keeps no lease
// alive. Thread-safe.
class Companion {
 public:
  explicit Companion(UniqueFd socket) : socket_(std::move(socket)) {}

  absl::Status HoldLease(const std::string& lease);

  // Sends `fd` with the request unless it is -1, and puts the reply's descriptor in `received`.
  absl::StatusOr<Handle> Exchange(const v1::HandoverRequest& request, int fd,
                                  UniqueFd* received = nullptr);

  bool HasHungUp() const;

 private:
  const ParentOnlyFd socket_;
  std::mutex mutex_;
};

}  // namespace nnhal::wire
