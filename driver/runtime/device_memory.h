#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "hal/backend.h"
#include "hal/device/options.h"

namespace nnhal::driver {

// Shares out the memory of a device that has its own, such as a discrete GPU, as the daemon does
// the host's: one account cannot take what another needs to get its fair share. Thread-safe.
class DeviceMemory {
 public:
  explicit DeviceMemory(const Backend& backend) : backend_(backend) {}  // Which outlives it.

  // What the tenant's models and buffers there are charged to. It draws on the tenant's quota too,
  // and is that quota itself if the device has no memory of its own.
  Quota QuotaOf(const Tenant& tenant);

 private:
  const Backend& backend_;
  std::mutex mutex_;
  std::optional<Quota> budget_;  // Made at first use, since asking for its size opens the device.
  struct Quotas {
    Quota on_host;
    Quota on_device;
  };
  std::map<uint64_t, Quotas> by_account_;
};

}  // namespace nnhal::driver
