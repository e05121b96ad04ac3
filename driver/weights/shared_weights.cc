#include "driver/weights/shared_weights.h"

#include <string>
#include <thread>
#include <vector>

#include "hal/base/checkpoint.h"
#include "hal/base/unique_id.h"

namespace nnhal::driver {

struct SharedWeights::Copy {
  Copy(std::shared_ptr<SharedWeights> owner, std::string_view name)
      : table(std::move(owner)), key(name) {}

  ~Copy() {
    table->held_bytes_ -= size.bytes;
    const std::scoped_lock lock(table->mutex_);
    // A new copy may have taken its place already.
    const auto listed = table->copies_.find(key);
    if (listed != table->copies_.end() && listed->first.data() == key.data()) {
      table->copies_.erase(listed);
    }
  }

  const std::shared_ptr<SharedWeights> table;
  const std::string key;

  std::mutex mutex;  // Guards the rest, and is held while the object is made.
  std::shared_ptr<const void> object;
  HeldMemory::Weights size;
  std::vector<std::pair<uint64_t, std::weak_ptr<const Share>>> shares;  // By account.
};

absl::StatusOr<std::shared_ptr<const SharedWeights::Share>> SharedWeights::Find(
    Recipe key, const Tenant& tenant, WeightCache::Size size,
    absl::FunctionRef<WeightCache::Object()> make) {
  if (!sharing_.across_accounts) key.Add(tenant.account);
  const std::shared_ptr<Copy> copy =
      FindOrAdd({reinterpret_cast<const char*>(key.bytes().data()), key.bytes().size()});
  // Whoever is making it may have been set aside for this very caller, which must then give way.
  std::unique_lock lock(copy->mutex, std::defer_lock);
  while (!lock.try_lock()) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    Checkpoint(kStepsBetweenPolls);
  }
  for (const auto& [account, held] : copy->shares) {
    if (account != tenant.account) continue;
    if (std::shared_ptr<const Share> share = held.lock()) {
      ++reused_;
      return share;
    }
  }

  const int64_t bytes = copy->object != nullptr ? copy->size.bytes : *size;
  NNHAL_ASSIGN_OR_RETURN(Charge charge, tenant.memory.Take(bytes));
  if (copy->object != nullptr) {
    ++reused_;
  } else {
    NNHAL_ASSIGN_OR_RETURN(copy->object, make());
    copy->size = {UniqueId(), bytes};
    ++packed_;
    held_bytes_ += bytes;
  }
  auto share =
      std::make_shared<const Share>(Share{std::move(charge), copy, copy->object.get(), copy->size});
  std::erase_if(copy->shares, [](const auto& entry) { return entry.second.expired(); });
  copy->shares.emplace_back(tenant.account, share);
  return share;
}

std::shared_ptr<SharedWeights::Copy> SharedWeights::FindOrAdd(std::string_view key) {
  std::shared_ptr<Copy> copy;  // Its destructor takes the lock.
  const std::scoped_lock lock(mutex_);
  if (const auto listed = copies_.find(key); listed != copies_.end()) {
    copy = listed->second.lock();
    if (copy != nullptr) return copy;
    copies_.erase(listed);
  }
  copy = std::make_shared<Copy>(shared_from_this(), key);
  copies_.emplace(copy->key, copy);
  return copy;
}

}  // namespace nnhal::driver
