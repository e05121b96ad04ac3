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

absl::StatusOr<PooledBuffer> BufferPool::Take(int64_t size) {
  if (size == 0) return PooledBuffer();
  size = ClassSize(size);
  SizeClass& home = classes_[size];
  if (home.free.empty()) {
    if (total_bytes_ + size > kMaxArenaBytes) DropFreeBuffers();
    if (total_bytes_ + size > kMaxArenaBytes) {
      return OverLimit("the run needs more than the limit of ", kMaxArenaBytes, " bytes");
    }
    absl::StatusOr<Charge> charge = memory_.Take(size);
    if (!charge.ok()) {
      DropFreeBuffers();
      NNHAL_ASSIGN_OR_RETURN(charge, memory_.Take(size));
    }
    NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<Buffer> buffer, backend_.Allocate(size));
    home.free.push_back({*std::move(charge), std::move(buffer), &home});
    total_bytes_ += size;
  }
  home.in_use.splice(home.in_use.begin(), home.free, home.free.begin());
  return PooledBuffer(home.in_use.begin());
}

void BufferPool::DropFreeBuffers() {
  for (auto& [size, size_class] : classes_) {
    total_bytes_ -= size * std::ssize(size_class.free);
    size_class.free.clear();
  }
}

}  // namespace nnhal::driver
