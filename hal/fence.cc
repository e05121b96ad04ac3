#include "hal/fence.h"

#include <utility>

namespace nnhal {

void Fence::Signal(absl::Status outcome) {
  // Notifying under the lock keeps a waiter from destroying the fence in the middle of the call.
  const std::scoped_lock lock(mutex_);
  if (!outcome_) outcome_ = std::move(outcome);
  signalled_.notify_all();
}

absl::Status Fence::Wait() {
  std::unique_lock lock(mutex_);
  signalled_.wait(lock, [this] { return outcome_.has_value(); });
  return *outcome_;
}

}  // namespace nnhal
