#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "hal/graph/weight_cache.h"

namespace nnhal::driver {

// Finds a packing by the addresses of its sources, with one lookup and no digest. That is most of
// what a new shape asks for. It keeps the packings and their sources alive. Thread-safe.
class PinnedPackings {
 public:
  // Null if there is none.
  std::shared_ptr<const void> Find(WeightCache::Sources sources, const Recipe& recipe) const;
  void Add(WeightCache::Sources sources, const Recipe& recipe, std::shared_ptr<const void> packing);

 private:
  struct Entry {
    std::shared_ptr<const void> packing;
    std::vector<std::shared_ptr<const void>> sources;  // So that nothing else gets their addresses.
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the library's name.
  };

  mutable std::mutex mutex_;
  std::unordered_map<std::string, Entry, Hash, std::equal_to<>> entries_;
};

}  // namespace nnhal::driver
