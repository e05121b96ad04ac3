#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/model.h"

namespace nnhal {

// The daemons' handles on one pool of a model's constants. A daemon needs that pool only while it
// compiles, and charges for it until it is released. So each call takes a loan, and whoever makes
// several calls holds one throughout, to have the pool sent only once. Thread-safe.
class PoolLoan {
 public:
  // The same loan, for as long as anyone holds it. It must not outlive `pool`.
  static std::shared_ptr<PoolLoan> Of(const Memory& pool) {
    struct Slot {
      std::mutex mutex;
      std::weak_ptr<PoolLoan> loan;
    };
    static const uint64_t key = UniqueId();
    Slot& slot = **pool.Attach<Slot>(
        key, [] { return absl::StatusOr<std::unique_ptr<Slot>>(std::make_unique<Slot>()); });
    const std::scoped_lock lock(slot.mutex);
    std::shared_ptr<PoolLoan> loan = slot.loan.lock();
    if (loan == nullptr) slot.loan = loan = std::make_shared<PoolLoan>();
    return loan;
  }

  // As Memory::Attach, but the object ends with the loan.
  template <typename T, typename Make>
  absl::StatusOr<T*> Attach(uint64_t key, const Make& make) {
    NNHAL_ASSIGN_OR_RETURN(const auto lock, Patience::Lock(mutex_));
    std::shared_ptr<void>& attachment = attachments_[key];
    if (attachment == nullptr) {
      NNHAL_ASSIGN_OR_RETURN(attachment, make());
    }
    return static_cast<T*>(attachment.get());
  }

 private:
  std::timed_mutex mutex_;
  std::map<uint64_t, std::shared_ptr<void>> attachments_;
};

// One for each pool of a model.
using PoolLoans = std::vector<std::shared_ptr<PoolLoan>>;

inline PoolLoans LendPools(const Model& model) {
  PoolLoans loans;
  loans.reserve(model.pools.size());
  for (const auto& pool : model.pools) {
    loans.push_back(pool != nullptr ? PoolLoan::Of(*pool) : nullptr);
  }
  return loans;
}

}  // namespace nnhal
