#include "hal/base/quota.h"

#include <atomic>

#include "hal/base/status.h"

namespace nnhal {

struct Quota::Counter {
  const std::string name;
  const int64_t limit;
  std::atomic<int64_t> used = 0;
};

Quota::Quota(std::string name, int64_t limit) : counter_(new Counter{std::move(name), limit}) {}

absl::StatusOr<Charge> Quota::Take(int64_t amount) const {
  Charge charge;
  if (counter_ == nullptr || amount <= 0) return charge;
  int64_t used = counter_->used;
  do {
    if (amount > counter_->limit - used) {
      return MakeStatus(amount > counter_->limit ? ErrorStatus::kResourceExhaustedPersistent
                                                 : ErrorStatus::kResourceExhaustedTransient,
                        Text(counter_->name, " is ", counter_->limit, ", with ", used,
                             " in use and ", amount, " more needed"));
    }
  } while (!counter_->used.compare_exchange_weak(used, used + amount));
  charge.counter_ = counter_;
  charge.amount_ = amount;
  return charge;
}

int64_t Quota::used() const { return counter_ != nullptr ? counter_->used.load() : 0; }

Charge::~Charge() {
  if (counter_ != nullptr) counter_->used -= amount_;
}

}  // namespace nnhal
