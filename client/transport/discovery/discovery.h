#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace nnhal {

// The addresses in `options`, or else in NNHAL_TARGET.
std::vector<std::string> NamedTargets(const ClientOptions& options);

// The addresses of the sockets in the folders where daemons put them. Some may be stale.
std::vector<std::string> LocalSockets();

TcpSecurity TcpSecurityOf(const ClientOptions& options);

// Connects to daemons as ClientOptions::targets describes, and lists their devices.
absl::StatusOr<std::vector<DeviceEntry>> DiscoverDevices(const ClientOptions& options);

}  // namespace nnhal
