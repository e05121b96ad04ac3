#include "driver/runtime/scheduler.h"

#include <algorithm>
#include <utility>

namespace nnhal::driver {

void Share::AddJob() {
  for (Share* share = this; share->parent != nullptr; share = share->parent.get()) {
    if (share->jobs++ == 0) share->used = std::max(share->used, share->parent->clock - kHeadStart);
  }
}

void Share::RemoveJob() {
  for (Share* share = this; share->parent != nullptr; share = share->parent.get()) --share->jobs;
}

void Share::MarkChosen() {
  for (Share* share = this; share->parent != nullptr; share = share->parent.get()) {
    share->parent->clock = std::max(share->parent->clock, share->used);
  }
}

void Share::Charge(std::chrono::nanoseconds time) {
  for (Share* share = this; share != nullptr; share = share->parent.get()) share->used += time;
}

std::shared_ptr<Share> Scheduler::ShareOf(const Tenant& tenant) {
  const std::scoped_lock lock(shares_mutex_);
  std::erase_if(shares_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Share> share;
  for (int depth = 0; depth < 3; ++depth) {
    std::weak_ptr<Share>& entry = shares_[{depth, tenant.rank, depth > 0 ? tenant.account : 0,
                                           depth > 1 ? tenant.client : 0}];
    std::shared_ptr<Share> child = entry.lock();
    if (child == nullptr) entry = child = std::make_shared<Share>(share, tenant.rank);
    share = std::move(child);
  }
  return share;
}

}  // namespace nnhal::driver
