#include "service/rpc/adopted_connections.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <utility>

#include "hal/base/text.h"

namespace nnhal::service {
namespace {

// 0 unless it is a socket. By now the number may be that of a client's file, which fstat could hang
// on.
ino_t SocketInode(int fd) {
  int type = 0;
  socklen_t size = sizeof(type);
  struct stat file = {};
  const bool is_socket = getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0;
  return is_socket && fstat(fd, &file) == 0 ? file.st_ino : 0;
}

}  // namespace

void AdoptedConnections::Add(int socket, Peer peer, Charge charge) {
  const std::scoped_lock lock(mutex_);
  entries_[Text("fd:", socket)] = {socket, SocketInode(socket), std::move(peer), std::move(charge)};
}

std::optional<Peer> AdoptedConnections::Find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  return found != entries_.end() ? std::optional(found->second.peer) : std::nullopt;
}

void AdoptedConnections::ForgetClosed() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) {
    return SocketInode(entry.second.socket) != entry.second.inode;
  });
}

}  // namespace nnhal::service
