#include "driver/runtime/buffer_pool.h"

#include <algorithm>
#include <bit>

#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::driver {
namespace {

// Eight classes to each doubling: a tensor that grows reuses buffers, and wastes at most an eighth.
int64_t ClassSize(int64_t size) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)) / 8);
  return RoundUp(size, std::max(step, kPreferredAlignment));
}

}  // namespace

absl::StatusOr<PooledBuffer> BufferPool::Take(int64_t size, Staging staging) {
  if (size == 0) return PooledBuffer();
  size = ClassSize(size);
  SizeClass& home = classes_[{size, staging}];
  if (home.free.empty()) {
    if (total_bytes_ + size > kMaxArenaBytes) DropFreeBuffers();
    if (total_bytes_ + size > kMaxArenaBytes) {
      return OverLimit("the run needs more than the limit of ", kMaxArenaBytes, " bytes");
    }
    Entry made = {.size_class = &home, .serial = buffers_made_++};
    NNHAL_ASSIGN_OR_RETURN(made.charge, TakeQuota(size));
    NNHAL_ASSIGN_OR_RETURN(made.buffer, staging == Staging::kNone ? backend_.Allocate(size)
                                                                  : backend_.AllocateStaged(size));
    if (const int64_t extra = made.buffer->footprint() - size; extra > 0) {
      NNHAL_ASSIGN_OR_RETURN(made.staging_charge, TakeQuota(extra));
    }
    home.free.push_back(std::move(made));
    total_bytes_ += size;
  }
  home.in_use.splice(home.in_use.begin(), home.free, home.free.begin());
  return PooledBuffer(home.in_use.begin());
}

absl::StatusOr<Charge> BufferPool::TakeQuota(int64_t size) {
  if (absl::StatusOr<Charge> charge = memory_.Take(size); charge.ok()) return charge;
  DropFreeBuffers();
  return memory_.Take(size);
}

void BufferPool::DropFreeBuffers() {
  for (auto& [key, size_class] : classes_) {
    total_bytes_ -= key.first * std::ssize(size_class.free);
    size_class.free.clear();
  }
}

}  // namespace nnhal::driver
