#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <unordered_set>

#include "hal/base/unique_fd.h"
#include "service/rpc/rpc_server.h"
#include "service/tenancy/lease_table.h"

namespace nnhal::service {

// Looks at the first byte of each new connection, and passes it to gRPC or serves it as a
// companion. Each has a thread for that: a client may stay silent, or send a descriptor whose mere
// closing blocks, and neither may hold up another client.
class ConnectionRouter {
 public:
  ConnectionRouter(RpcServer& rpc, AdoptedConnections& adopted, LeaseTable& leases,
                   Accounts& accounts)
      : rpc_(rpc), adopted_(adopted), leases_(leases), accounts_(accounts) {}
  ConnectionRouter(const ConnectionRouter&) = delete;
  ConnectionRouter& operator=(const ConnectionRouter&) = delete;

  // Closes the companions, which ends their leases, and waits for the threads.
  ~ConnectionRouter();

  // Takes a connected, blocking Unix socket that came in on `address`.
  absl::Status Route(UniqueFd connection, const std::string& address);

  // From now on, nothing more is passed to gRPC.
  void StopAdopting();

 private:
  void Serve(UniqueFd connection, const Peer& peer, Charge descriptor);

  RpcServer& rpc_;
  AdoptedConnections& adopted_;
  LeaseTable& leases_;
  Accounts& accounts_;
  std::mutex mutex_;
  std::condition_variable thread_ended_;
  bool adopting_ = true;
  std::unordered_set<int> sockets_;  // Those that threads are blocked on.
};

}  // namespace nnhal::service
