#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "hal/unique_fd.h"
#include "service/lease_table.h"
#include "service/rpc_server.h"

namespace nnhal::service {

// Looks at the first byte of each new connection, and passes it to gRPC or serves it as a
// companion. Each has a thread for that: a client may stay silent, or send a descriptor whose mere
// closing blocks, and neither may hold up another client.
class ConnectionRouter {
 public:
  ConnectionRouter(RpcServer& rpc, LeaseTable& leases) : rpc_(rpc), leases_(leases) {}
  ConnectionRouter(const ConnectionRouter&) = delete;
  ConnectionRouter& operator=(const ConnectionRouter&) = delete;

  // Closes the companions, which ends their leases, and waits for the threads.
  ~ConnectionRouter();

  // Takes a connected, blocking Unix socket.
  absl::Status Route(UniqueFd connection);

  // From now on, nothing more is passed to gRPC.
  void StopAdopting();

 private:
  void Serve(UniqueFd connection, uid_t user);

  RpcServer& rpc_;
  LeaseTable& leases_;
  std::mutex mutex_;
  std::condition_variable thread_ended_;
  bool adopting_ = true;
  std::unordered_set<int> sockets_;  // Those that threads are blocked on.
  std::unordered_map<uid_t, int> threads_by_user_;
};

}  // namespace nnhal::service
