#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>

#include "hal/base/unique_fd.h"
#include "service/monitoring/log.h"
#include "service/relay/open_call.h"
#include "service/relay/tls.h"
#include "service/rpc/handshakes.h"
#include "service/rpc/rpc_server.h"
#include "service/tenancy/lease_table.h"

namespace nnhal::service {

// Where connections come in.
struct Entrance {
  std::string address;  // As the operator wrote it.
  RpcServer* server = nullptr;
  bool is_tcp = false;
  std::optional<TlsServer> tls;
};

// Finds out whose each new connection is, charges it, and serves it as a companion or relays it to
// gRPC. Each has a thread for that: a client may stay silent, or send a descriptor whose mere
// closing blocks, and neither may hold up another client.
class ConnectionRouter {
 public:
  ConnectionRouter(OpenCalls& calls, LeaseTable& leases, Accounts& accounts)
      : calls_(calls),
        leases_(leases),
        accounts_(accounts),
        handshakes_(accounts.Identify("TLS handshakes", "")) {}
  ConnectionRouter(const ConnectionRouter&) = delete;
  ConnectionRouter& operator=(const ConnectionRouter&) = delete;

  // Closes the connections, which ends the leases that they hold, and waits for the threads.
  ~ConnectionRouter();

  // Takes a connected socket, which is blocking unless it is for TCP. If that fails, it is the
  // caller's to close. `entrance` outlives the router.
  absl::Status Route(UniqueFd& connection, const Entrance& entrance);

  // From now on, nothing more is passed to gRPC.
  void StopAdopting();

 private:
  absl::Status RouteUnix(UniqueFd& connection, const Entrance& entrance);
  absl::Status RouteTls(UniqueFd& connection, const Entrance& entrance, const std::string& from);
  absl::Status StartServing(UniqueFd& connection, std::function<absl::Status(int socket)> serve);
  absl::Status RelayToGrpc(ByteStream& client, const Peer& peer, const Entrance& entrance);

  OpenCalls& calls_;
  LeaseTable& leases_;
  Accounts& accounts_;
  Handshakes handshakes_;
  OnceASecond warnings_;
  std::mutex mutex_;
  std::condition_variable thread_ended_;
  bool adopting_ = true;
  std::unordered_set<int> sockets_;  // Those that threads are serving.
};

}  // namespace nnhal::service
