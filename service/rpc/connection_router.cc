#include "service/rpc/connection_router.h"

#include <sys/socket.h>

#include <array>
#include <memory>
#include <new>
#include <utility>

#include "hal/base/status.h"
#include "hal/base/thread.h"
#include "proto/handover.h"
#include "service/monitoring/processes.h"
#include "service/relay/relay.h"
#include "service/rpc/companion.h"
#include "service/rpc/tcp_listener.h"

namespace nnhal::service {
namespace {

constexpr std::chrono::seconds kLongestHandshake{10};

// The buffers of the relay, of gRPC and of Unix sockets.
constexpr int64_t kBytesPerRelay = 384 << 10;
constexpr int kInnerSocketBytes = 64 << 10;

// What every connection costs, for as long as the result is held.
absl::StatusOr<std::shared_ptr<const void>> Admit(const Peer& peer) {
  NNHAL_ASSIGN_OR_RETURN(Charge descriptor, peer.Take(Resource::kDescriptors));
  NNHAL_ASSIGN_OR_RETURN(Charge thread, peer.TakeThread());
  NNHAL_RETURN_IF_ERROR(peer.account->connections.Admit());
  return std::shared_ptr<const void>(
      std::make_shared<std::pair<Charge, Charge>>(std::move(descriptor), std::move(thread)));
}

}  // namespace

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

absl::Status ConnectionRouter::Route(UniqueFd& connection, const Entrance& entrance) {
  if (!entrance.is_tcp) return RouteUnix(connection, entrance);
  NNHAL_ASSIGN_OR_RETURN(const std::string host, HostOfPeer(connection.get()));
  if (entrance.tls) return RouteTls(connection, entrance, "address:" + host);
  const Peer peer = accounts_.Identify("address:" + host, entrance.address);
  NNHAL_ASSIGN_OR_RETURN(const auto charges, Admit(peer));
  return StartServing(connection, [this, peer, charges, &entrance](int socket) {
    ByteStream client(socket);
    return RelayToGrpc(client, peer, entrance);
  });
}

absl::Status ConnectionRouter::RouteUnix(UniqueFd& connection, const Entrance& entrance) {
  ucred credentials = {};
  socklen_t size = sizeof(credentials);
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    return SystemError("cannot identify a client");
  }
  Peer peer = accounts_.Identify(Text("user:", credentials.uid), entrance.address);
  peer.pid = credentials.pid;
  NNHAL_ASSIGN_OR_RETURN(const auto charges, Admit(peer));
  return StartServing(connection, [this, peer, charges, &entrance](int socket) mutable {
    peer.program = ProgramOf(peer.pid);
    peer.container = ContainerOf(peer.pid);
    char first = 0;
    if (TEMP_FAILURE_RETRY(recv(socket, &first, 1, MSG_PEEK)) != 1) return absl::OkStatus();
    if (first == proto::kHandoverGreeting[0]) {
      ServeCompanion(socket, peer, leases_);
      return absl::OkStatus();
    }
    ByteStream client(socket);
    return RelayToGrpc(client, peer, entrance);
  });
}

absl::Status ConnectionRouter::RouteTls(UniqueFd& connection, const Entrance& entrance,
                                        const std::string& from) {
  NNHAL_RETURN_IF_ERROR(accounts_.Identify(from, "").account->handshakes.Admit());
  NNHAL_RETURN_IF_ERROR(handshakes_.Begin(connection.get(), from));
  std::shared_ptr<const void> handshake(
      nullptr, [this, socket = connection.get()](const void*) { handshakes_.End(socket); });
  auto serve = [this, &entrance,
                handshake = std::move(handshake)](int socket) mutable -> absl::Status {
    std::shared_ptr<const void> pending = std::move(handshake);
    NNHAL_ASSIGN_OR_RETURN(const TlsServer::Client client,
                           entrance.tls->Accept(socket, DeadlineAfter(kLongestHandshake)));
    const Peer peer = accounts_.Identify("certificate:" + client.name, entrance.address);
    NNHAL_ASSIGN_OR_RETURN(const auto charges, Admit(peer));
    pending = nullptr;
    return RelayToGrpc(*client.stream, peer, entrance);
  };
  return StartServing(connection, std::move(serve));
}

absl::Status ConnectionRouter::StartServing(UniqueFd& connection,
                                            std::function<absl::Status(int socket)> serve) {
  auto run = [this, socket = connection.get(), serve = std::move(serve)] {
    absl::Status end;
    try {
      end = serve(socket);
    } catch (const std::bad_alloc&) {
      end = absl::ResourceExhaustedError("the daemon is out of memory");
    }
    if (!end.ok()) {
      const bool is_notable = absl::IsResourceExhausted(end) && warnings_.IsDue();
      LogLine(is_notable ? LogLevel::kWarning : LogLevel::kDebug, "connection closed",
              {{"reason", std::string(end.message())}});
    }
    const UniqueFd owner(socket);  // Closed after the lock, and before the charges in `serve` end.
    const std::scoped_lock lock(mutex_);
    sockets_.erase(socket);
    thread_ended_.notify_all();
  };
  const std::scoped_lock lock(mutex_);
  NNHAL_ASSIGN_OR_RETURN(std::jthread thread, StartThread(std::move(run)));
  thread.detach();
  sockets_.insert(connection.Release());
  return absl::OkStatus();
}

absl::Status ConnectionRouter::RelayToGrpc(ByteStream& client, const Peer& peer,
                                           const Entrance& entrance) {
  NNHAL_ASSIGN_OR_RETURN(const Charge descriptors, peer.account->all_descriptors.Take(2));
  const int64_t bytes = kBytesPerRelay + (entrance.is_tcp ? BufferBytesOf(client.socket()) : 0);
  NNHAL_ASSIGN_OR_RETURN(const Charge buffers, peer.account->overhead.Take(bytes));
  NNHAL_ASSIGN_OR_RETURN(const Charge spare_call, peer.TakeThread());
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot relay a connection");
  }
  const UniqueFd ours(ends[0]);
  UniqueFd theirs(ends[1]);
  for (const int end : ends) {
    setsockopt(end, SOL_SOCKET, SO_SNDBUF, &kInnerSocketBytes, sizeof(kInnerSocketBytes));
  }
  {
    const std::scoped_lock lock(mutex_);
    if (!adopting_) return absl::OkStatus();
    entrance.server->Adopt(std::move(theirs));
  }
  CallGate gate(peer, calls_);
  ByteStream inner(ours.get());
  return Relay(client, gate, inner);
}

}  // namespace nnhal::service
