#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace nnhal {

// Connects to daemons as ClientOptions::targets describes, and lists their devices.
absl::StatusOr<std::vector<DeviceEntry>> DiscoverDevices(const ClientOptions& options);

}  // namespace nnhal
