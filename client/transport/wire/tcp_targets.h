#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace nnhal::wire {

struct TcpTarget {
  std::string uri;        // For gRPC.
  std::string authority;  // What the daemon's certificate must name. Empty leaves it to gRPC.
};

// The daemons that `address` stands for, in the order to try them. Each call starts one further on,
// from a random place, so that leases spread within a process and across processes.
//
// gRPC would either send all leases to the first address, or spread one lease's calls over all. So
// names are resolved here, and each channel gets a single address.
absl::StatusOr<std::vector<TcpTarget>> ResolveTcpTargets(const std::string& address);

}  // namespace nnhal::wire
