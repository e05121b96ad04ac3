#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace nnhal::service {

class Monitor;

// Serves /metrics to Prometheus, over plain HTTP. Anyone who can connect can read it, so no figure
// is of one client or user.
class MetricsServer {
 public:
  // Whether it is HOST:PORT.
  static absl::Status CheckAddress(const std::string& address);

  // `monitor` outlives the result.
  static absl::StatusOr<std::unique_ptr<MetricsServer>> Start(const std::string& address,
                                                              const Monitor& monitor);
  virtual ~MetricsServer() = default;

  // The system chose it if the address said 0.
  virtual int port() const = 0;
};

}  // namespace nnhal::service
