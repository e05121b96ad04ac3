#include "service/connection_router.h"

#include <sys/socket.h>

#include <system_error>
#include <thread>
#include <utility>

#include "hal/limits.h"
#include "hal/status.h"
#include "proto/handover.h"
#include "service/companion.h"
#include "service/log.h"

namespace nnhal::service {

ConnectionRouter::~ConnectionRouter() {
  std::unique_lock lock(mutex_);
  adopting_ = false;
  for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
  thread_ended_.wait(lock, [this] { return threads_by_user_.empty(); });
}

void ConnectionRouter::StopAdopting() {
  const std::scoped_lock lock(mutex_);
  adopting_ = false;
}

absl::Status ConnectionRouter::Route(UniqueFd connection) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  const int socket = connection.get();
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return SystemError("cannot identify a client");
  }
  const std::scoped_lock lock(mutex_);
  if (const auto found = threads_by_user_.find(peer.uid);
      found != threads_by_user_.end() && found->second >= kMaxLeasesPerUser) {
    return OverLimit("user ", peer.uid, " holds the limit of ", kMaxLeasesPerUser, " connections");
  }
  try {
    std::thread(&ConnectionRouter::Serve, this, std::move(connection), peer.uid).detach();
  } catch (const std::system_error& error) {
    return SystemError("cannot start a thread for a client", error.code().value());
  }
  sockets_.insert(socket);
  ++threads_by_user_[peer.uid];
  return absl::OkStatus();
}

void ConnectionRouter::Serve(UniqueFd connection, uid_t user) {
  char first = 0;
  const bool spoke = TEMP_FAILURE_RETRY(recv(connection.get(), &first, 1, MSG_PEEK)) == 1;
  const bool is_companion = spoke && first == proto::kHandoverGreeting[0];
  if (is_companion) ServeCompanion(connection.get(), user, leases_);

  const std::scoped_lock lock(mutex_);
  sockets_.erase(connection.get());
  if (spoke && !is_companion && adopting_) {
    const absl::Status adopted = rpc_.Adopt(std::move(connection), user);
    if (!adopted.ok()) Log(LogLevel::kWarning, adopted.message());
  }
  if (--threads_by_user_[user] == 0) threads_by_user_.erase(user);
  thread_ended_.notify_all();
}

}  // namespace nnhal::service
