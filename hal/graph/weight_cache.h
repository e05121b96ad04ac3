#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "hal/base/status.h"

namespace nnhal {

// Lets the compilations of one model, for different shapes, share weights that a backend has
// packed or uploaded. An entry lasts as long as some command buffer holds it. Thread-safe.
class WeightCache {
 public:
  // Returns what `pack` makes of the constants at `sources`, calling it only if no live result
  // exists. `recipe` must tell apart all else that the result depends on, T included: operands of
  // different shapes and scales can share their bytes. `pack` returns a StatusOr of a smart pointer
  // to T.
  template <typename T, typename Pack>
  absl::StatusOr<std::shared_ptr<const T>> Get(std::vector<const std::byte*> sources,
                                               std::string recipe, const Pack& pack) {
    const std::scoped_lock lock(mutex_);
    // A client that keeps changing shapes could otherwise grow the map without end.
    if (entries_.size() >= next_sweep_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * entries_.size() + 64;
    }
    std::weak_ptr<const void>& entry = entries_[{std::move(sources), std::move(recipe)}];
    if (auto live = entry.lock()) return std::static_pointer_cast<const T>(std::move(live));
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const T> packed, pack());
    entry = packed;
    return packed;
  }

 private:
  using Key = std::pair<std::vector<const std::byte*>, std::string>;

  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const void>> entries_;
  size_t next_sweep_ = 0;
};

}  // namespace nnhal
