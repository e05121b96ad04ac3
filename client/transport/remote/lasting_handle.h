#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "client/transport/daemon_link.h"
#include "client/transport/fork_guard.h"
#include "client/transport/renewable.h"
#include "hal/base/status.h"

namespace nnhal::remote {

// An object in a daemon, which is made again if the daemon has been replaced. Thread-safe.
class LastingHandle {
 public:
  using Remake = std::function<absl::StatusOr<Handle>(Connection&)>;

  LastingHandle(const std::shared_ptr<DaemonLink>& link, std::shared_ptr<Connection> connection,
                Handle handle, Remake remake)
      : link_(link),
        current_(std::bind_front(Renew, link, std::move(remake)),
                 std::make_shared<OwnedHandle>(std::move(connection), handle)) {}

  const std::shared_ptr<DaemonLink>& link() const { return link_; }

  absl::StatusOr<std::shared_ptr<const OwnedHandle>> Current() const {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    return current_.Get([](const OwnedHandle& handle) { return handle.connection()->IsAlive(); });
  }

  // For use in a call on `connection`, which must be of the same link.
  absl::StatusOr<Handle> At(const Connection& connection) const {
    NNHAL_ASSIGN_OR_RETURN(const auto current, Current());
    if (current->connection().get() == &connection) return current->get();
    return MakeStatus(ErrorStatus::kDeadObject, "the daemon was replaced during the call");
  }

  // Has it made again at its next use.
  void Discard() const { current_.Discard(); }

 private:
  static absl::StatusOr<std::shared_ptr<const OwnedHandle>> Renew(
      const std::shared_ptr<DaemonLink>& link, const Remake& remake) {
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, link->Current());
    NNHAL_ASSIGN_OR_RETURN(const Handle handle, remake(*connection));
    return std::make_shared<const OwnedHandle>(std::move(connection), handle);
  }

  const std::shared_ptr<DaemonLink> link_;
  const Renewable<const OwnedHandle> current_;
};

}  // namespace nnhal::remote
