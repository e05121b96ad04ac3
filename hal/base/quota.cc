#include "hal/base/quota.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

class Cache {
 public:
  explicit Cache(std::function<void()> drop) : drop_(std::move(drop)) {}

  void Drop() {
    const std::scoped_lock lock(mutex_);
    if (is_open_) drop_();
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    is_open_ = false;
  }

 private:
  const std::function<void()> drop_;
  std::recursive_mutex mutex_;  // What a cache drops may own its registration.
  bool is_open_ = true;
};

}  // namespace

// The counts are atomic, so that a Take that succeeds needs no lock.
class Quota::Counter {
 public:
  // Where a Take failed. `holder` is the quota that drew on `counter`, or is `counter` itself.
  struct Shortage {
    Counter* counter = nullptr;
    const Counter* holder = nullptr;
    int64_t amount = 0;
    int64_t used = 0;
    int64_t held = 0;  // What `holder` would have had.
  };

  Counter(std::string name, int64_t limit, QuotaOptions options, BudgetOptions budget)
      : name_(std::move(name)),
        limit_(limit),
        sources_(std::move(options.sources)),
        counts_bytes_(options.counts_bytes || budget.counts_bytes),
        reserve_(budget.reserve),
        trim_(std::move(budget.trim)) {
    std::erase_if(sources_, [](const auto& source) { return source.quota.counter_ == nullptr; });
  }

  int64_t used() const { return used_; }
  int64_t limit() const { return limit_; }

  absl::Status Take(int64_t amount) {
    Shortage shortage;
    if (TryTake(amount, *this, 0, shortage)) return absl::OkStatus();
    // The caches of one counter may only reveal that the next is short too.
    for (const Counter* emptied = nullptr; shortage.counter != emptied;) {
      emptied = shortage.counter;
      if (!emptied->CouldHold(shortage.amount)) break;
      for (const auto& [cache, is_own] : shortage.counter->CachesFor(shortage)) {
        // Nobody else's goes for one that holds too much to get it even if they held nothing.
        if (!is_own && !emptied->CouldHold(shortage.held)) break;
        cache->Drop();
        if (TryTake(amount, *this, 0, shortage)) return absl::OkStatus();
        if (shortage.counter != emptied) break;
      }
    }
    return shortage.counter->Refusal(shortage);
  }

  void GiveBack(int64_t amount) {
    if (trim_) untrimmed_ += amount;
    for (const auto& [quota, weight] : sources_) quota.counter_->GiveBack(amount * weight);
    used_ -= amount;
  }

  void Add(const std::shared_ptr<Cache>& cache, const Counter& holder, int64_t weight) {
    for (const auto& source : sources_) source.quota.counter_->Add(cache, *this, source.weight);
    const std::scoped_lock lock(mutex_);
    caches_[cache] = {&holder, weight};
  }

  void Remove(const std::shared_ptr<Cache>& cache) {
    for (const auto& source : sources_) source.quota.counter_->Remove(cache);
    const std::scoped_lock lock(mutex_);
    caches_.erase(cache);
  }

 private:
  struct Holder {
    const Counter* counter = nullptr;
    int64_t weight = 1;
  };

  struct Candidate {
    std::shared_ptr<Cache> cache;
    bool is_own = false;
  };

  int64_t share() const { return reserve_ / BudgetOptions::kSharesInReserve; }

  // Whether it may leave `left` free, to someone who then holds `held`.
  bool Allows(int64_t held, int64_t left) const {
    return left >= reserve_ || held <= std::min(share(), left);
  }

  bool CouldHold(int64_t amount) const { return Allows(amount, limit_ - amount); }

  bool TryTake(int64_t amount, const Counter& holder, int64_t held, Shortage& shortage) {
    int64_t used = used_;
    do {
      if (!Allows(held, limit_ - used - amount)) {
        shortage = {this, &holder, amount, used, held};
        return false;
      }
    } while (!used_.compare_exchange_weak(used, used + amount));
    for (auto source = sources_.begin(); source != sources_.end(); ++source) {
      const auto& [quota, weight] = *source;
      if (quota.counter_->TryTake(amount * weight, *this, (used + amount) * weight, shortage)) {
        continue;
      }
      while (source-- != sources_.begin())
        source->quota.counter_->GiveBack(amount * source->weight);
      used_ -= amount;
      return false;
    }
    if (trim_ && untrimmed_ > limit_ - used - amount && untrimmed_.exchange(0) > 0) trim_();
    return true;
  }

  // The holder's own come first. Those of one within its fair share do not give way to one beyond.
  std::vector<Candidate> CachesFor(const Shortage& shortage) {
    std::vector<Candidate> candidates;
    const std::scoped_lock lock(mutex_);
    for (const auto& [cache, holder] : caches_) {
      const bool is_own = holder.counter == shortage.holder;
      if (is_own || shortage.held <= share() || holder.counter->used() * holder.weight > share()) {
        candidates.push_back({cache, is_own});
      }
    }
    std::ranges::partition(candidates, &Candidate::is_own);
    return candidates;
  }

  absl::Status Refusal(const Shortage& shortage) const {
    const auto text = [&](int64_t n) { return counts_bytes_ ? SizeText(n) : Text(n); };
    std::string message = Text(name_, " is ", text(limit_), ", with ", text(shortage.used),
                               " in use and ", text(shortage.amount), " more needed");
    if (shortage.amount <= limit_ - shortage.used) {
      message += shortage.held > share()
                     ? Text("; the last ", text(reserve_),
                            " are kept for accounts that hold at most ", text(share()))
                     : "; an account may take half of what is left";
    }
    return MakeStatus(!CouldHold(shortage.amount) ? ErrorStatus::kResourceExhaustedPersistent
                                                  : ErrorStatus::kResourceExhaustedTransient,
                      message);
  }

  const std::string name_;
  const int64_t limit_;
  std::vector<QuotaOptions::Source> sources_;
  const bool counts_bytes_;
  const int64_t reserve_;
  const std::function<void()> trim_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> untrimmed_ = 0;
  std::mutex mutex_;
  std::map<std::shared_ptr<Cache>, Holder> caches_;  // Its own, and of all that draw on it.
};

Quota::Quota(std::string name, int64_t limit) : Quota(std::move(name), limit, {}) {}

Quota::Quota(std::string name, int64_t limit, QuotaOptions options)
    : counter_(
          std::make_shared<Counter>(std::move(name), limit, std::move(options), BudgetOptions())) {}

Quota Quota::Budget(std::string name, int64_t limit, BudgetOptions options) {
  Quota budget;
  budget.counter_ =
      std::make_shared<Counter>(std::move(name), limit, QuotaOptions(), std::move(options));
  return budget;
}

absl::StatusOr<Charge> Quota::Take(int64_t amount) const {
  Charge charge;
  if (counter_ == nullptr || amount <= 0) return charge;
  NNHAL_RETURN_IF_ERROR(counter_->Take(amount));
  charge.counter_ = counter_;
  charge.amount_ = amount;
  return charge;
}

std::shared_ptr<const void> Quota::AddCache(std::function<void()> drop) const {
  if (counter_ == nullptr) return nullptr;
  const auto cache = std::make_shared<Cache>(std::move(drop));
  std::shared_ptr<const void> registration(cache.get(), [counter = counter_, cache](const void*) {
    counter->Remove(cache);
    cache->Close();
  });
  counter_->Add(cache, *counter_, 1);
  return registration;
}

int64_t Quota::used() const { return counter_ != nullptr ? counter_->used() : 0; }
int64_t Quota::limit() const { return counter_ != nullptr ? counter_->limit() : INT64_MAX; }

Charge::~Charge() { ReduceTo(0); }

void Charge::ReduceTo(int64_t amount) {
  if (counter_ != nullptr && amount < amount_) {
    counter_->GiveBack(std::exchange(amount_, amount) - amount);
  }
}

}  // namespace nnhal
