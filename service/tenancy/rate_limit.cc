#include "service/tenancy/rate_limit.h"

#include <algorithm>
#include <cmath>

#include "hal/base/status.h"

namespace nnhal::service {

absl::Status RateLimit::Admit(Deadline now) {
  const std::scoped_lock lock(mutex_);
  Drain(now);
  if (level_ + 1 > static_cast<double>(per_second_)) {
    return MakeStatus(per_second_ == 0 ? ErrorStatus::kResourceExhaustedPersistent
                                       : ErrorStatus::kResourceExhaustedTransient,
                      Text(name_, " is ", per_second_, " a second"));
  }
  ++level_;
  return absl::OkStatus();
}

Deadline RateLimit::Book(Deadline now) {
  const std::scoped_lock lock(mutex_);
  Drain(now);
  const std::chrono::duration<double> wait(++level_ / static_cast<double>(per_second_) - 1);
  return std::max(now, now + std::chrono::duration_cast<BootClock::duration>(wait));
}

int64_t RateLimit::Used(Deadline now) {
  const std::scoped_lock lock(mutex_);
  Drain(now);
  return static_cast<int64_t>(std::ceil(level_));
}

void RateLimit::Drain(Deadline now) {
  if (now <= drained_at_) return;  // Threads read the clock before they queue for the lock.
  const std::chrono::duration<double> passed = now - drained_at_;
  level_ = std::max(0.0, level_ - passed.count() * static_cast<double>(per_second_));
  drained_at_ = now;
}

}  // namespace nnhal::service
