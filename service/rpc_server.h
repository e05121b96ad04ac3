#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>

#include "absl/status/statusor.h"
#include "hal/unique_fd.h"

namespace nnhal::service {

class Handlers;

// The gRPC server: DeviceService, health and reflection. It listens nowhere. The daemon accepts
// connections itself and passes them in, because gRPC does not say which user is on a Unix socket.
class RpcServer {
 public:
  // `handlers` outlives the result.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const Handlers& handlers);
  virtual ~RpcServer() = default;

  // Serves a connection of `user`. Thread-safe, but not once Shutdown has begun.
  virtual absl::Status Adopt(UniqueFd connection, uid_t user) = 0;

  // Refuses new calls, cancels those still in flight after `grace`, and waits for their handlers.
  virtual void Shutdown(std::chrono::milliseconds grace) = 0;
};

}  // namespace nnhal::service
