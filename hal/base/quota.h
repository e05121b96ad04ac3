// Counts what a client uses against a limit.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace nnhal {

class Charge;

// Copies share one count. Thread-safe.
class Quota {
 public:
  Quota() = default;  // Unlimited.

  // `name` is for errors, as in "the memory quota of user:1000".
  Quota(std::string name, int64_t limit);

  // Never waits. The error is ResourceExhausted, and persistent if `amount` could never fit.
  absl::StatusOr<Charge> Take(int64_t amount = 1) const;

  int64_t used() const;

 private:
  friend class Charge;
  struct Counter;

  std::shared_ptr<Counter> counter_;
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
