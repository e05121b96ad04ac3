#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"

namespace nnhal::service {

// The daemon accepts TCP connections itself. gRPC 1.51 would stop listening for good after one
// failed accept, as when descriptors have run out for a moment.
struct TcpListener {
  // `address` is HOST:PORT.
  static absl::StatusOr<TcpListener> Open(const std::string& address);

  std::vector<UniqueFd> sockets;  // Non-blocking, one for each of the host's addresses.
  int port = 0;                   // Which the system chose if the address said 0.
};

// The most that the kernel holds for a connection.
int64_t BufferBytesOf(int socket);

// Such as 10.0.0.1 or ::1. An IPv4 client has the first form on any socket.
absl::StatusOr<std::string> HostOfPeer(int socket);

}  // namespace nnhal::service
