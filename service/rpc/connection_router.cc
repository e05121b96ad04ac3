#include "service/rpc/connection_router.h"

#include <sys/socket.h>

#include <utility>

#include "hal/base/status.h"
#include "hal/base/thread.h"
#include "proto/handover.h"
#include "proto/unix_socket.h"
#include "service/monitoring/processes.h"
#include "service/rpc/companion.h"

namespace nnhal::service {

ConnectionRouter::~ConnectionRouter() {
  std::unique_lock lock(mutex_);
  adopting_ = false;
  for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
  thread_ended_.wait(lock, [this] { return sockets_.empty(); });
}

void ConnectionRouter::StopAdopting() {
  const std::scoped_lock lock(mutex_);
  adopting_ = false;
}

absl::Status ConnectionRouter::Route(UniqueFd connection, const std::string& address) {
  ucred credentials = {};
  socklen_t size = sizeof(credentials);
  const int socket = connection.get();
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    return SystemError("cannot identify a client");
  }
  Peer peer = accounts_.Identify(Text("user:", credentials.uid), address);
  peer.pid = credentials.pid;
  absl::StatusOr<Charge> descriptor = peer.Take(Resource::kDescriptors);
  if (!descriptor.ok()) {
    adopted_.ForgetClosed();
    NNHAL_ASSIGN_OR_RETURN(descriptor, peer.Take(Resource::kDescriptors));
  }
  const std::scoped_lock lock(mutex_);
  NNHAL_ASSIGN_OR_RETURN(std::jthread thread,
                         StartThread([this, peer, connection = std::move(connection),
                                      descriptor = *std::move(descriptor)]() mutable {
                           peer.program = ProgramOf(peer.pid);
                           peer.container = ContainerOf(peer.pid);
                           Serve(std::move(connection), peer, std::move(descriptor));
                         }));
  thread.detach();
  sockets_.insert(socket);
  return absl::OkStatus();
}

void ConnectionRouter::Serve(UniqueFd connection, const Peer& peer, Charge descriptor) {
  char first = 0;
  const bool spoke = TEMP_FAILURE_RETRY(recv(connection.get(), &first, 1, MSG_PEEK)) == 1;
  const bool is_companion = spoke && first == proto::kHandoverGreeting[0];
  if (is_companion) {
    ServeCompanion(connection.get(), peer, leases_);
    adopted_.ForgetClosed();  // The client's other connection has most likely gone too.
  }

  const std::scoped_lock lock(mutex_);
  sockets_.erase(connection.get());
  if (spoke && !is_companion && adopting_ && proto::MakeNonBlocking(connection.get()).ok()) {
    adopted_.Add(connection.get(), peer, std::move(descriptor));
    rpc_.Adopt(std::move(connection), /*listener=*/-1);
  }
  thread_ended_.notify_all();
}

}  // namespace nnhal::service
