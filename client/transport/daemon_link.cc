#include "client/transport/daemon_link.h"

#include <thread>

#include "client/transport/fork_guard.h"
#include "client/transport/log.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"

namespace nnhal {

absl::StatusOr<std::shared_ptr<DaemonLink>> DaemonLink::Open(Opener open, Transport transport) {
  std::shared_ptr<DaemonLink> link(new DaemonLink(std::move(open), transport));
  NNHAL_ASSIGN_OR_RETURN(link->connection_, link->open_());
  return link;
}

absl::StatusOr<std::shared_ptr<Connection>> DaemonLink::Current() {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  NNHAL_ASSIGN_OR_RETURN(const auto lock, Patience::Lock(mutex_));
  if (connection_->IsAlive()) return connection_;
  absl::StatusOr<std::shared_ptr<Connection>> reopened = open_();
  if (!reopened.ok()) {
    NNHAL_RETURN_IF_ERROR(Patience::Check());
    return MakeStatus(ErrorStatus::kDeadObject,
                      Text("the daemon has died: ", reopened.status().message()));
  }
  LogIfAsked("reconnected to a daemon that had died");
  return connection_ = *std::move(reopened);
}

absl::Status DaemonLink::WaitUntilAlive(Deadline deadline) {
  constexpr std::chrono::milliseconds kInterval{50};
  const Patience patience(deadline, {});
  while (true) {
    absl::Status status = Current().status();
    if (ErrorStatusOf(status) != ErrorStatus::kDeadObject || HasPassed(deadline)) return status;
    std::this_thread::sleep_for(kInterval);
  }
}

}  // namespace nnhal
