#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport/connection.h"
#include "hal/base/fork.h"
#include "nnhal/v1/handover.pb.h"
#include "proto/handover.h"

namespace nnhal::wire {

// The client's end of a companion socket. A forked child does not get it, and so keeps no lease
// alive. Thread-safe.
class Companion {
 public:
  explicit Companion(UniqueFd socket) : socket_(std::move(socket)) {}

  // `release` is for the handle of an exchange that was given up, and has been answered after all.
  absl::Status HoldLease(const std::string& lease, std::function<void(Handle)> release);

  // Sends `fd` with the request unless it is -1, and puts the reply's descriptor in `received`.
  absl::StatusOr<Handle> Exchange(const v1::HandoverRequest& request, int fd,
                                  UniqueFd* received = nullptr);

  bool HasHungUp() const;

 private:
  absl::StatusOr<proto::Attachment> Receive(v1::HandoverReply& reply);

  const ParentOnlyFd socket_;
  std::function<void(Handle)> release_;
  std::timed_mutex mutex_;
  bool is_owed_a_reply_ = false;
};

}  // namespace nnhal::wire
