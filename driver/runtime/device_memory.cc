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
  return by_account_.try_emplace(tenant.account, "", INT64_MAX, options).first->second;
}

}  // namespace nnhal::driver
