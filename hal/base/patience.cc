#include "hal/base/patience.h"

#include <algorithm>

#include "hal/base/status.h"

namespace nnhal {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

constexpr milliseconds kGrace{5};

// A wait looks this often, so that it can be of any kind, and need not be woken.
constexpr milliseconds kCancellationInterval{4};
constexpr milliseconds kInterruptionInterval{20};

thread_local Patience* innermost = nullptr;

}  // namespace

Patience::Patience(Deadline deadline, std::stop_token cancellation)
    : replaced_(std::exchange(innermost, this)),
      outer_(replaced_),
      deadline_(deadline),
      cancellation_(std::move(cancellation)) {}

Patience::Patience(IsInterrupted is_interrupted)
    : replaced_(std::exchange(innermost, this)),
      outer_(replaced_),
      is_interrupted_(is_interrupted),
      next_question_(DeadlineAfter(kInterruptionInterval)) {}

Patience::Patience(Patience& outer, std::nullptr_t)
    : replaced_(std::exchange(innermost, this)), outer_(&outer) {}

Patience::~Patience() { innermost = replaced_; }

bool Patience::IsLimited() {
  for (const Patience* each = innermost; each != nullptr; each = each->outer_) {
    if (each->deadline_ != kNoDeadline || each->cancellation_.stop_possible() ||
        each->is_interrupted_ != nullptr) {
      return true;
    }
  }
  return false;
}

// Only the thread that made this may call it.
bool Patience::WasInterrupted() {
  if (is_interrupted_ == nullptr || was_interrupted_ || !HasPassed(next_question_)) {
    return was_interrupted_;
  }
  Patience* const suspended = std::exchange(innermost, nullptr);
  was_interrupted_ = is_interrupted_();
  innermost = suspended;
  next_question_ = DeadlineAfter(kInterruptionInterval / 2);  // Before a wait looks again.
  return was_interrupted_;
}

absl::Status Patience::Check() {
  bool is_own = true;
  bool is_late = false;
  for (Patience* each = innermost; each != nullptr; each = each->outer_) {
    if (each->cancellation_.stop_requested()) return absl::CancelledError("it was cancelled");
    if (is_own ? each->WasInterrupted() : each->was_interrupted_.load()) {
      return absl::CancelledError("it was interrupted");
    }
    is_late = is_late || HasPassed(each->deadline_);
    is_own = is_own && each->outer_ == each->replaced_;
  }
  return is_late ? absl::DeadlineExceededError("the deadline has passed") : absl::OkStatus();
}

absl::Status Patience::Await(absl::FunctionRef<bool(nanoseconds)> wait) {
  Deadline end = kNoDeadline;
  nanoseconds interval = nanoseconds::max();
  for (const Patience* each = innermost; each != nullptr; each = each->outer_) {
    if (each->deadline_ < end - kGrace) end = each->deadline_ + kGrace;
    if (each->cancellation_.stop_possible()) interval = kCancellationInterval;
    if (each->is_interrupted_ != nullptr) {
      interval = std::min<nanoseconds>(interval, kInterruptionInterval);
    }
  }
  while (!wait(std::min(interval, TimeUntil(end)))) {
    absl::Status status = Check();
    if (status.ok() || (absl::IsDeadlineExceeded(status) && !HasPassed(end))) continue;
    for (Patience* each = innermost; each != nullptr; each = each->outer_) each->gave_up_ = true;
    return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_lock<std::timed_mutex>> Patience::Lock(std::timed_mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (lock.owns_lock()) return lock;
  // GCC 12's thread sanitizer does not see a lock that is timed by another clock.
  NNHAL_RETURN_IF_ERROR(Await([&](nanoseconds longest) {
    return lock.try_lock_until(std::chrono::system_clock::now() + longest);
  }));
  return lock;
}

}  // namespace nnhal
