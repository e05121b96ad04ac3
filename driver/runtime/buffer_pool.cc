#include "driver/runtime/buffer_pool.h"

#include <algorithm>
#include <bit>

#include "hal/base/byte_size.h"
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

// Only a failed run leaves loans behind. If the device was lost, the idle buffers are of no use.
BufferPool::~BufferPool() {
  if (borrowed_ > 0) borrower_.DropIdle();
}

absl::StatusOr<PooledBuffer> BufferPool::Take(int64_t size, Staging staging, Handover handover) {
  if (size == 0) return PooledBuffer();
  size = ClassSize(size);
  SizeClass& home = classes_[{size, staging}];
  if (home.free.empty()) {
    absl::StatusOr<Loans> loan = Acquire(size, staging, handover);
    if (!loan.ok() && DropFreeBuffers()) loan = Acquire(size, staging, handover);
    if (!loan.ok()) return loan.status();
    if (empty_.empty()) empty_.emplace_back();
    empty_.front() = {*std::move(loan), &home, entries_filled_++};
    home.free.splice(home.free.end(), empty_, empty_.begin());
    total_bytes_ += size;
    borrowed_ += size >= kLeastBorrowedBytes ? 1 : 0;
  }
  home.in_use.splice(home.in_use.begin(), home.free, home.free.begin());
  return PooledBuffer(home.in_use.begin());
}

void BufferPool::EndRun() {
  if (borrowed_ == 0) return;
  Loans loans;
  for (auto next = classes_.lower_bound({kLeastBorrowedBytes, Staging::kNone});
       next != classes_.end(); ++next) {
    std::list<Entry>& free = next->second.free;
    for (Entry& entry : free) loans.splice(loans.end(), entry.loan);
    total_bytes_ -= next->first.first * std::ssize(free);
    empty_.splice(empty_.end(), free);
  }
  borrowed_ -= std::ssize(loans);
  borrower_.Return(loans);
}

absl::StatusOr<Loans> BufferPool::Acquire(int64_t size, Staging staging, Handover handover) {
  if (total_bytes_ + size > kMaxArenaBytes) {
    return OverLimit("the run needs more than the limit of ", SizeText(kMaxArenaBytes));
  }
  return size >= kLeastBorrowedBytes ? borrower_.Borrow(size, staging, handover)
                                     : borrower_.Allocate(size, staging);
}

// Returns whether there were any.
bool BufferPool::DropFreeBuffers() {
  const int64_t before = total_bytes_;
  for (auto& [key, size_class] : classes_) {
    total_bytes_ -= key.first * std::ssize(size_class.free);
    borrowed_ -= key.first >= kLeastBorrowedBytes ? std::ssize(size_class.free) : 0;
    size_class.free.clear();
  }
  return total_bytes_ < before;
}

}  // namespace nnhal::driver
