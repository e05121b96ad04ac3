// Backend memory for one run at a time, recycled so that a repeated run allocates nothing.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <utility>

#include "absl/status/statusor.h"
#include "driver/runtime/arenas.h"

namespace nnhal::driver {

class PooledBuffer;

// Used by one thread at a time. It outlives its PooledBuffers. It keeps small buffers for good, and
// borrows large ones from the device for the length of a run.
//
// It hands out the oldest buffer that is free. So a repeated run gets the same ones again, and a
// backend can reuse what it has recorded for them.
class BufferPool {
 public:
  static constexpr int64_t kLeastBorrowedBytes = 64 << 10;

  explicit BufferPool(Borrower& borrower) : borrower_(borrower) {}
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  // At least `size` bytes, or no buffer if that is 0. One run may take at most kMaxArenaBytes.
  absl::StatusOr<PooledBuffer> Take(int64_t size, Staging staging = Staging::kNone,
                                    Handover handover = Handover::kAfterAWhile);

  // Returns the large buffers that are free to the device.
  void EndRun();

 private:
  friend class PooledBuffer;

  struct SizeClass;
  struct Entry {
    Loans loan;  // One, or none after it has been returned.
    SizeClass* size_class = nullptr;
    int64_t serial = 0;
    int references = 0;
  };
  struct SizeClass {
    std::list<Entry> free;  // Oldest first.
    std::list<Entry> in_use;
  };

  absl::StatusOr<Loans> Acquire(int64_t size, Staging staging, Handover handover);
  bool DropFreeBuffers();

  Borrower& borrower_;
  std::map<std::pair<int64_t, Staging>, SizeClass> classes_;  // By size.
  std::list<Entry> empty_;                                    // For the next run's loans.
  int64_t total_bytes_ = 0;
  int64_t borrowed_ = 0;
  int64_t entries_filled_ = 0;
};

// A counted reference. The buffer returns to its pool with the last copy.
class PooledBuffer {
 public:
  PooledBuffer() = default;
  PooledBuffer(const PooledBuffer& other) : entry_(other.entry_), valid_(other.valid_) {
    if (valid_) ++entry_->references;
  }
  PooledBuffer& operator=(PooledBuffer other) {
    std::swap(entry_, other.entry_);
    std::swap(valid_, other.valid_);
    return *this;
  }
  ~PooledBuffer() {
    if (!valid_ || --entry_->references > 0) return;
    BufferPool::SizeClass& home = *entry_->size_class;
    auto place = home.free.end();
    while (place != home.free.begin() && std::prev(place)->serial > entry_->serial) --place;
    home.free.splice(place, home.in_use, entry_);
  }

  Buffer* get() const { return valid_ ? entry_->loan.front().buffer.get() : nullptr; }

 private:
  friend class BufferPool;
  using Entry = std::list<BufferPool::Entry>::iterator;
  explicit PooledBuffer(Entry entry) : entry_(entry), valid_(true) { entry_->references = 1; }

  Entry entry_;
  bool valid_ = false;
};

}  // namespace nnhal::driver
