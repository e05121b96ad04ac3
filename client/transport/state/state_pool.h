#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "hal/base/memory.h"

namespace nnhal {

// State that stays in the client, in memory that the daemon shares. Each variable has a place for
// its value, which a run reads, and one for the next, which it writes. So a failed run spoils
// nothing, and while no value grows, each run can repeat the request of the last.
class StatePool {
 public:
  struct Entry {
    std::span<const std::byte> value;  // It may lie in this pool.
    int64_t room = 0;                  // The least that the next value is to have.
  };

  // Takes a value for each variable. After a failure all is as before.
  absl::Status Store(std::span<const Entry> entries);

  // Makes the next Store move to new memory, since a run may still write to the old.
  void Abandon() { is_abandoned_ = true; }
  bool is_abandoned() const { return is_abandoned_; }

  size_t size() const { return slots_.size(); }
  const std::shared_ptr<Memory>& memory() const { return memory_; }
  int64_t offset(size_t index) const { return slots_[index].offset; }
  int64_t next_offset(size_t index) const { return slots_[index].offset + slots_[index].room; }
  int64_t room(size_t index) const { return slots_[index].room; }
  std::span<const std::byte> value(size_t index) const {
    return {memory_->data() + slots_[index].offset, slots_[index].size};
  }

 private:
  struct Slot {
    int64_t offset = 0;
    int64_t room = 0;  // Of each of its two places.
    size_t size = 0;
  };

  std::shared_ptr<Memory> memory_;
  std::vector<Slot> slots_;
  bool is_abandoned_ = false;
};

}  // namespace nnhal
