#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "hal/base/janitor.h"
#include "hal/device/options.h"
#include "hal/graph/weight_cache.h"

namespace nnhal::driver {

// The code that one device has compiled, such as a GPU's pipelines, for WeightCache::GetCode. Each
// account pays once for what its models use. What they no longer use stays at its expense, until
// memory is short or it has been idle for a while. Thread-safe.
class CodeCache {
 public:
  // Idle code goes after one or two of these.
  static constexpr std::chrono::minutes kKeptFor{1};

  explicit CodeCache(std::chrono::milliseconds kept_for = kKeptFor)
      : janitor_(kept_for, [this] { return DropForgotten(); }) {}

  // Unless the account has it, this charges `bytes` and then calls `build`.
  WeightCache::Object Find(const Recipe& recipe, const Tenant& tenant, int64_t bytes,
                           absl::FunctionRef<WeightCache::Object()> build);

 private:
  struct Entry {
    std::shared_ptr<const void> code;  // With its charge.
    bool was_idle = false;             // At the janitor's last visit, and ever since.

    bool is_idle() const { return code.use_count() == 1; }
  };
  using Entries = std::map<std::pair<uint64_t, std::string>, Entry>;  // By account and recipe.

  void Register(const Tenant& tenant);

  // Frees the entries that `matches`. Returns whether any are left.
  bool Drop(absl::FunctionRef<bool(uint64_t account, Entry& entry)> matches);
  bool DropForgotten();

  std::mutex mutex_;
  Entries entries_;
  std::mutex registering_;
  std::map<uint64_t, std::shared_ptr<const void>> registrations_;  // By account.
  Janitor janitor_;
};

}  // namespace nnhal::driver
