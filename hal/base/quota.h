// Counts what a client uses against a limit of its own, and against what all clients share.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace nnhal {

class Charge;
struct BudgetOptions;
struct QuotaOptions;

// Copies share one count. Thread-safe.
class Quota {
 public:
  Quota() = default;  // Unlimited.

  // `name` is for errors, as in "the memory quota of user:1000".
  Quota(std::string name, int64_t limit);
  Quota(std::string name, int64_t limit, QuotaOptions options);

  // A quota for others to draw on, which keeps them from crowding each other out.
  static Quota Budget(std::string name, int64_t limit, BudgetOptions options);

  // Never waits for a charge to end. The error is ResourceExhausted, and persistent if `amount`
  // could never fit. Caches give way first, on this thread: hold no lock that one of them needs.
  absl::StatusOr<Charge> Take(int64_t amount = 1) const;

  // Registers a cache that is charged to this quota. Take calls `drop` when this quota, or one that
  // it draws on, is short. `drop` frees what is idle, waits for no device, and takes no quota. It
  // is not called once the result has been destroyed, which waits for a call in progress.
  [[nodiscard]] std::shared_ptr<const void> AddCache(std::function<void()> drop) const;

  int64_t used() const;
  int64_t limit() const;

 private:
  friend class Charge;
  class Counter;

  std::shared_ptr<Counter> counter_;
};

struct QuotaOptions {
  // Each unit that is taken also takes `weight` units of `quota`.
  struct Source {
    Quota quota;
    int64_t weight = 1;
  };

  std::vector<Source> sources;
  bool counts_bytes = false;  // For errors.
};

struct BudgetOptions {
  // The part that is kept for those who hold no more than a fair share. It is enough for
  // kSharesInReserve of them, and later ones each get half of what is left.
  int64_t reserve = 0;
  static constexpr int kSharesInReserve = 9;

  bool counts_bytes = false;  // For errors.

  // If given, what has been given back still counts as taken until this has been called. It is for
  // an allocator that holds on to freed memory.
  std::function<void()> trim;
};

// A part of a quota, which is given back on destruction.
class Charge {
 public:
  Charge() = default;
  Charge(Charge&&) noexcept = default;
  Charge& operator=(Charge other) noexcept {
    std::swap(counter_, other.counter_);
    std::swap(amount_, other.amount_);
    return *this;
  }
  ~Charge();

  int64_t amount() const { return counter_ != nullptr ? amount_ : 0; }

  // Gives back all but `amount`.
  void ReduceTo(int64_t amount);

 private:
  friend class Quota;

  std::shared_ptr<Quota::Counter> counter_;
  int64_t amount_ = 0;
};

// A pointer to `object` that also owns `companions`, such as charges. They go after the object.
template <typename T, typename... Companions>
std::shared_ptr<T> Bundle(std::shared_ptr<T> object, Companions... companions) {
  struct Owner {
    std::tuple<Companions...> companions;
    std::shared_ptr<T> object;
  };
  T* const pointer = object.get();
  return {std::make_shared<Owner>(Owner{{std::move(companions)...}, std::move(object)}), pointer};
}

}  // namespace nnhal
