#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"
#include "proto/tcp.h"
#include "service/rpc/adopted_connections.h"
#include "service/tenancy/accounts.h"

namespace nnhal::service {

class Handlers;
class Monitor;

// A gRPC server: DeviceService, StatusService, health and reflection. It listens nowhere, and is
// passed its connections. What it is given outlives it.
class RpcServer {
 public:
  // Call it before any other use of gRPC.
  static void ConfigureGrpc();

  // For Unix connections, whose users are in `adopted`: gRPC does not say who is on one.
  static absl::StatusOr<std::unique_ptr<RpcServer>> ForAdoption(const Handlers& handlers,
                                                                Monitor& monitor,
                                                                const AdoptedConnections& adopted);

  // Each TCP address has a server of its own, because gRPC does not say which one a call came in
  // on.
  static absl::StatusOr<std::unique_ptr<RpcServer>> ForTcp(const Handlers& handlers,
                                                           Monitor& monitor, Accounts& accounts,
                                                           const std::string& address,
                                                           const TcpSecurity& security);
  virtual ~RpcServer() = default;

  // Serves a non-blocking connection. For TCP, gRPC also wants the socket that it came in on.
  // Thread-safe, but not once Shutdown has begun.
  virtual void Adopt(UniqueFd connection, int listener) = 0;

  // Refuses new calls, cancels those still in flight at `end`, and waits for their handlers.
  virtual void Shutdown(std::chrono::system_clock::time_point end) = 0;
};

}  // namespace nnhal::service
