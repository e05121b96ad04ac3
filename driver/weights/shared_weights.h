#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "driver/weights/code_cache.h"
#include "driver/weights/sharing.h"
#include "hal/device/held_memory.h"
#include "hal/device/options.h"
#include "hal/graph/weight_cache.h"

namespace nnhal::driver {

// The weights that one device holds, with one copy for each key. A copy is charged once to each
// account that uses it, and goes with its last user. Owned by a shared_ptr. Thread-safe.
class SharedWeights : public std::enable_shared_from_this<SharedWeights> {
 private:
  struct Copy;

 public:
  // One account's hold on a copy.
  struct Share {
    Charge charge;
    std::shared_ptr<Copy> copy;
    const void* object = nullptr;
    HeldMemory::Weights size;
  };

  explicit SharedWeights(Sharing sharing) : sharing_(std::move(sharing)) {}

  const Sharing& sharing() const { return sharing_; }
  CodeCache& code() { return code_; }

  // Charges `size` unless the account has the copy already, and then calls `make` unless anyone
  // has. Only those who ask for the same key wait for that.
  absl::StatusOr<std::shared_ptr<const Share>> Find(Recipe key, const Tenant& tenant,
                                                    WeightCache::Size size,
                                                    absl::FunctionRef<WeightCache::Object()> make);

  WeightCounts counts() const { return {packed_, reused_, held_bytes_}; }

 private:
  std::shared_ptr<Copy> FindOrAdd(std::string_view key);

  const Sharing sharing_;
  std::atomic<int64_t> packed_ = 0;
  std::atomic<int64_t> reused_ = 0;
  std::atomic<int64_t> held_bytes_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::string_view, std::weak_ptr<Copy>> copies_;  // Each owns its key.
  CodeCache code_;
};

}  // namespace nnhal::driver
