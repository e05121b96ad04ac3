#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"

namespace nnhal::service {

class Handlers;
class Monitor;
class OpenCalls;

// A gRPC server: DeviceService, StatusService, health and reflection. It listens nowhere, and each
// of its connections comes from a CallGate. What it is given outlives it.
class RpcServer {
 public:
  // Remote clients are pinged, since a machine that vanishes closes no connection.
  enum class Clients : uint8_t { kLocal, kRemote };

  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const Handlers& handlers,
                                                          Monitor& monitor, const OpenCalls& calls,
                                                          Clients clients);
  virtual ~RpcServer() = default;

  // Serves a non-blocking socket. Thread-safe, but not once Shutdown has begun.
  virtual void Adopt(UniqueFd connection) = 0;

  // Refuses new calls, cancels those still in flight at `end`, and waits for their handlers.
  virtual void Shutdown(std::chrono::system_clock::time_point end) = 0;
};

}  // namespace nnhal::service
