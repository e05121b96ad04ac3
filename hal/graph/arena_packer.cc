#include "hal/graph/arena_packer.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <queue>
#include <set>
#include <utility>

#include "hal/base/checkpoint.h"
#include "hal/base/memory.h"
#include "hal/model/shape.h"

namespace nnhal {
namespace {

// The gaps below `top_`. All from there on is free.
class FreeSpace {
 public:
  int64_t Take(int64_t size) {
    const auto best = by_size_.lower_bound({size, 0});
    if (best == by_size_.end()) return std::exchange(top_, top_ + size);
    const auto [gap_size, offset] = *best;
    Remove(offset, gap_size);
    if (gap_size > size) Add(offset + size, gap_size - size);
    return offset;
  }

  void Give(int64_t offset, int64_t size) {
    if (const auto after = by_offset_.find(offset + size); after != by_offset_.end()) {
      size += after->second;
      Remove(after->first, after->second);
    }
    if (const auto next = by_offset_.lower_bound(offset); next != by_offset_.begin()) {
      if (const auto [start, length] = *std::prev(next); start + length == offset) {
        Remove(start, length);
        offset = start;
        size += length;
      }
    }
    if (offset + size == top_) {
      top_ = offset;
    } else {
      Add(offset, size);
    }
  }

 private:
  void Add(int64_t offset, int64_t size) {
    by_offset_[offset] = size;
    by_size_.insert({size, offset});
  }
  void Remove(int64_t offset, int64_t size) {
    by_offset_.erase(offset);
    by_size_.erase({size, offset});
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;
};

}  // namespace

ArenaLayout PackArena(std::span<const ArenaBlock> blocks) {
  const auto padded_size = [&](size_t i) { return RoundUp(blocks[i].size, kPreferredAlignment); };
  std::vector<size_t> by_birth(blocks.size());
  std::iota(by_birth.begin(), by_birth.end(), 0);
  // Among blocks born together, the large ones choose first.
  std::ranges::stable_sort(
      by_birth, {}, [&](size_t i) { return std::pair(blocks[i].first_step, -blocks[i].size); });

  ArenaLayout layout = {.offsets = std::vector<int64_t>(blocks.size())};
  FreeSpace space;
  using Death = std::pair<int32_t, size_t>;
  std::priority_queue<Death, std::vector<Death>, std::greater<>> alive;
  for (const size_t i : by_birth) {
    Checkpoint(100);
    if (blocks[i].size == 0) continue;
    for (; !alive.empty() && alive.top().first < blocks[i].first_step; alive.pop()) {
      space.Give(layout.offsets[alive.top().second], padded_size(alive.top().second));
    }
    layout.offsets[i] = space.Take(padded_size(i));
    layout.size = std::max(layout.size, layout.offsets[i] + padded_size(i));
    alive.emplace(blocks[i].last_step, i);
  }
  return layout;
}

}  // namespace nnhal
