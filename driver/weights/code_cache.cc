#include "driver/weights/code_cache.h"

#include <utility>

namespace nnhal::driver {

WeightCache::Object CodeCache::Find(const Recipe& recipe, const Tenant& tenant, int64_t bytes,
                                    absl::FunctionRef<WeightCache::Object()> build) {
  Entries::key_type key = {
      tenant.account,
      {reinterpret_cast<const char*>(recipe.bytes().data()), recipe.bytes().size()}};
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = entries_.find(key); found != entries_.end()) {
      found->second.was_idle = false;
      return found->second.code;
    }
  }
  NNHAL_ASSIGN_OR_RETURN(Charge charge, tenant.memory.Take(bytes));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const void> built, build());
  const Entry entry = {Bundle(std::move(built), std::move(charge))};
  std::shared_ptr<const void> code;
  {
    const std::scoped_lock lock(mutex_);
    code = entries_.try_emplace(std::move(key), entry).first->second.code;  // Another may be first.
  }
  Register(tenant);
  janitor_.Call();
  return code;
}

void CodeCache::Register(const Tenant& tenant) {
  const std::scoped_lock lock(registering_);
  std::shared_ptr<const void>& registration = registrations_[tenant.account];
  if (registration != nullptr) return;
  registration = tenant.memory.AddCache([this, payer = tenant.account] {
    Drop([&](uint64_t account, Entry& entry) { return account == payer && entry.is_idle(); });
  });
}

bool CodeCache::Drop(absl::FunctionRef<bool(uint64_t, Entry&)> matches) {
  Entries dropped;  // Freed after the lock, since that can be slow.
  const std::scoped_lock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (matches(entry->first.first, entry->second)) dropped.insert(entries_.extract(entry));
  }
  return !entries_.empty();
}

bool CodeCache::DropForgotten() {
  const bool has_more = Drop([](uint64_t /*account*/, Entry& entry) {
    const bool is_idle = entry.is_idle();
    return std::exchange(entry.was_idle, is_idle) && is_idle;
  });
  const std::scoped_lock registering(registering_);
  std::erase_if(registrations_, [this](const auto& registration) {
    const std::scoped_lock lock(mutex_);
    const auto first = entries_.lower_bound({registration.first, ""});
    return first == entries_.end() || first->first.first != registration.first;
  });
  return has_more;
}

}  // namespace nnhal::driver
