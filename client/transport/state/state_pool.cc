#include "client/transport/state/state_pool.h"

#include <algorithm>
#include <utility>

#include "client/transport/room.h"
#include "client/transport/scratch_pool.h"
#include "hal/base/status.h"

namespace nnhal {

absl::Status StatePool::Store(std::span<const Entry> entries) {
  if (entries.empty()) return absl::OkStatus();
  const auto needed = [](const Entry& entry) {
    return std::max({std::ssize(entry.value), entry.room, int64_t{1}});
  };
  const auto fits = [&](const Entry& entry, const Slot& slot) {
    return needed(entry) <= slot.room;
  };
  const std::shared_ptr<Memory> old = memory_;  // The values may lie there.
  if (is_abandoned_ || !std::ranges::equal(entries, slots_, fits)) {
    std::vector<Slot> slots = slots_;
    slots.resize(entries.size());
    int64_t end = 0;
    for (size_t i = 0; i < slots.size(); ++i) {
      if (!fits(entries[i], slots[i])) {
        slots[i].room = RoundUp(GrownRoom(slots[i].room, needed(entries[i])), kPreferredAlignment);
      }
      slots[i].offset = std::exchange(end, end + 2 * slots[i].room);
    }
    NNHAL_ASSIGN_OR_RETURN(memory_, CreateScratchPool(end));
    slots_ = std::move(slots);
    is_abandoned_ = false;
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::span<const std::byte> value = entries[i].value;
    std::byte* place = memory_->data() + slots_[i].offset;
    if (value.data() != place) std::copy_n(value.data(), value.size(), place);
    slots_[i].size = value.size();
  }
  return absl::OkStatus();
}

}  // namespace nnhal
