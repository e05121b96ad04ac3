// Backend memory for one run at a time, recycled so that a repeated run allocates nothing.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "hal/backend.h"
#include "hal/base/quota.h"

namespace nnhal::driver {

class PooledBuffer;

// Whether the host will write or read a buffer. See Backend::AllocateStaged.
enum class Staging : uint8_t { kNone, kForHost };

// Used by one thread at a time. It outlives its PooledBuffers. It serves a single prepared model,
// so what is left in a recycled buffer never reaches another client.
//
// It hands out the oldest buffer that is free. So a repeated run gets the same ones again, and a
// backend can reuse what it has recorded for them.
class BufferPool {
 public:
  BufferPool(Backend& backend, Quota memory) : backend_(backend), memory_(std::move(memory)) {}
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;

  // At least `size` bytes, or no buffer if that is 0. The pool holds at most kMaxArenaBytes,
  // all charged to the quota.
  absl::StatusOr<PooledBuffer> Take(int64_t size, Staging staging = Staging::kNone);

 private:
  friend class PooledBuffer;

  struct Entry;
  struct SizeClass {
    std::list<Entry> free;  // Oldest first.
    std::list<Entry> in_use;
  };
  struct Entry {
    Charge charge;
    Charge staging_charge;
    std::unique_ptr<Buffer> buffer;
    SizeClass* size_class = nullptr;
    int64_t serial = 0;
    int references = 0;
  };

  absl::StatusOr<Charge> TakeQuota(int64_t size);
  void DropFreeBuffers();

  Backend& backend_;
  const Quota memory_;
  std::map<std::pair<int64_t, Staging>, SizeClass> classes_;  // By size.
  int64_t total_bytes_ = 0;
  int64_t buffers_made_ = 0;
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

  Buffer* get() const { return valid_ ? entry_->buffer.get() : nullptr; }

 private:
  friend class BufferPool;
  using Entry = std::list<BufferPool::Entry>::iterator;
  explicit PooledBuffer(Entry entry) : entry_(entry), valid_(true) { entry_->references = 1; }

  Entry entry_;
  bool valid_ = false;
};

}  // namespace nnhal::driver
