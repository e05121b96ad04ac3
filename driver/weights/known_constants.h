#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>

#include "driver/weights/sharing.h"

namespace nnhal::driver {

// What a model keeps of a constant after prepare.
enum class Retention : uint8_t {
  kNone,
  kBytes,    // It lies in the device's copy.
  kPackings  // Only what was packed ahead. Its address stands for it, but holds zeros.
};

struct Known {
  Digest digest = {};
  Retention retention = Retention::kNone;
};

// Drops the entries whose owners have gone, once there may be as many of them as of the others.
template <typename Map>
void SweepExpired(Map& map, size_t& next_sweep) {
  if (map.size() < next_sweep) return;
  std::erase_if(map, [](const auto& entry) { return entry.second.owner.expired(); });
  next_sweep = 2 * map.size() + 64;
}

// Remembers constants by their addresses, for as long as their owners live. Thread-safe.
class KnownConstants {
 public:
  std::optional<Known> Find(std::span<const std::byte> bytes) const {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find({bytes.data(), bytes.size()});
    if (found == entries_.end() || found->second.owner.expired()) return std::nullopt;
    return found->second.known;
  }

  void Add(std::weak_ptr<const void> owner, std::span<const std::byte> bytes, const Known& known) {
    const std::scoped_lock lock(mutex_);
    SweepExpired(entries_, next_sweep_);
    entries_[{bytes.data(), bytes.size()}] = {std::move(owner), known};
  }

 private:
  using Place = std::pair<const std::byte*, size_t>;
  struct PlaceHash {
    size_t operator()(const Place& place) const noexcept {
      return reinterpret_cast<uintptr_t>(place.first) * 31 + place.second;
    }
  };
  struct Entry {
    std::weak_ptr<const void> owner;
    Known known;
  };

  mutable std::mutex mutex_;
  std::unordered_map<Place, Entry, PlaceHash> entries_;
  size_t next_sweep_ = 0;
};

}  // namespace nnhal::driver
