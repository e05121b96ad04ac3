#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "client/transport/daemon_link.h"
#include "client/transport/fork_guard.h"
#include "hal/base/status.h"

namespace nnhal::remote {

// An object in a daemon, which is made again if the daemon has been replaced. Thread-safe.
class LastingHandle {
 public:
  using Remake = std::function<absl::StatusOr<Handle>(Connection&)>;

  LastingHandle(std::shared_ptr<DaemonLink> link, std::shared_ptr<Connection> connection,
                Handle handle, Remake remake)
      : link_(std::move(link)),
        remake_(std::move(remake)),
        current_(std::make_shared<OwnedHandle>(std::move(connection), handle)) {}

  const std::shared_ptr<DaemonLink>& link() const { return link_; }

  absl::StatusOr<std::shared_ptr<const OwnedHandle>> Current() const {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    const std::scoped_lock lock(mutex_);
    if (current_->connection()->IsAlive()) return current_;
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, link_->Current());
    NNHAL_ASSIGN_OR_RETURN(const Handle handle, remake_(*connection));
    return current_ = std::make_shared<OwnedHandle>(std::move(connection), handle);
  }

  // For use in a call on `connection`, which must be of the same link.
  absl::StatusOr<Handle> At(const Connection& connection) const {
    NNHAL_ASSIGN_OR_RETURN(const auto current, Current());
    if (current->connection().get() == &connection) return current->get();
    return MakeStatus(ErrorStatus::kDeadObject, "the daemon was replaced during the call");
  }

 private:
  const std::shared_ptr<DaemonLink> link_;
  const Remake remake_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const OwnedHandle> current_;
};

}  // namespace nnhal::remote
