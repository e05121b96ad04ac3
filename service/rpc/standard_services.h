// gRPC's health and reflection services. The library has its own, but they would charge nothing for
// their threads, and they read their requests from gRPC, which never gets them: see CallGate.
#pragma once

#include <stop_token>

#include "service/rpc/exchange.h"

namespace nnhal::service {

// The daemon counts as serving until `stopping` is stopped, which also ends a watch.
absl::Status CheckHealth(Exchange& exchange, const std::stop_token& stopping);
absl::Status WatchHealth(Exchange& exchange, const std::stop_token& stopping);

absl::Status Reflect(Exchange& exchange);

}  // namespace nnhal::service
