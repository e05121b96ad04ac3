#include "driver/runtime/device_memory.h"

#include "hal/base/text.h"

namespace nnhal::driver {

Quota DeviceMemory::QuotaOf(const Tenant& tenant) {
  const int64_t bytes = backend_.DeviceMemoryBytes();
  const std::scoped_lock lock(mutex_);
  if (!budget_) {
    if (bytes == 0) return tenant.memory;
    budget_ = Quota::Budget(Text("the memory of ", backend_.info().name), bytes,
                            {.reserve = bytes / 4, .counts_bytes = true});
  }
  const QuotaOptions options = {.sources = {{tenant.memory}, {*budget_}}};
  // An account that has a model, or is preparing one, has a charge.
  std::erase_if(by_account_, [&](const auto& entry) {
    return entry.first != tenant.account && entry.second.on_host.used() == 0 &&
           entry.second.on_device.used() == 0;
  });
  const Quotas quotas = {tenant.memory, {"", INT64_MAX, options}};
  return by_account_.try_emplace(tenant.account, quotas).first->second.on_device;
}

}  // namespace nnhal::driver
