#include "client/transport/wire/pending_call.h"

#include <grpc/support/time.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "hal/base/patience.h"
#include "hal/base/thread.h"

namespace nnhal::wire {
namespace {

using std::chrono::nanoseconds;

constexpr size_t kMostOrphans = 64;

// The thread waits for the newest, and looks at the others this often.
constexpr std::chrono::milliseconds kInterval{10};

}  // namespace

bool PendingCall::Advance(nanoseconds longest) {
  const gpr_timespec end = gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                        gpr_time_from_nanos(longest.count(), GPR_TIMESPAN));
  while (!has_ended_) {
    void* tag = nullptr;
    bool succeeded = false;
    if (queue.AsyncNext(&tag, &succeeded, end) != grpc::CompletionQueue::GOT_EVENT) return false;
    has_ended_ = !Continue(succeeded);
    if (gpr_time_cmp(gpr_now(GPR_CLOCK_MONOTONIC), end) > 0) break;
  }
  return has_ended_;
}

void Orphans::Adopt(std::unique_ptr<PendingCall> call, bool goes_first) {
  call->Detach();
  const std::scoped_lock lock(mutex_);
  if (is_cancelled_) call->context.TryCancel();
  orphans_.push_back({std::move(call), goes_first});
  if (is_tended_) return;
  // Without a thread they wait for the next to be adopted.
  absl::StatusOr<std::jthread> thread = StartThread([self = shared_from_this()] { self->Tend(); });
  is_tended_ = thread.ok();
  if (is_tended_) thread->detach();
}

// The caller holds the lock.
bool Orphans::IsInTheWay() const {
  return is_tended_ &&
         (orphans_.size() >= kMostOrphans || std::ranges::any_of(orphans_, &Orphan::goes_first));
}

absl::Status Orphans::AwaitTurn() {
  return Patience::Await([this](nanoseconds longest) {
    std::unique_lock lock(mutex_);
    return one_ended_.wait_for(lock, longest, [this] { return !IsInTheWay(); });
  });
}

bool Orphans::empty() {
  const std::scoped_lock lock(mutex_);
  return orphans_.empty();
}

void Orphans::CancelAll() {
  const std::scoped_lock lock(mutex_);
  is_cancelled_ = true;
  for (const Orphan& orphan : orphans_) orphan.call->context.TryCancel();
}

void Orphans::Tend() {
  std::unique_lock lock(mutex_);
  while (!orphans_.empty()) {
    const std::vector<Orphan> round(orphans_.begin(), orphans_.end());
    lock.unlock();
    for (const auto& [call, goes_first] : round) {
      if (!call->Advance(call == round.back().call ? kInterval : nanoseconds(0))) continue;
      if (std::unique_ptr<PendingCall> undoing = call->Undo()) Adopt(std::move(undoing), false);
      lock.lock();
      orphans_.remove_if([&ended = call](const Orphan& each) { return each.call == ended; });
      one_ended_.notify_all();
      lock.unlock();
    }
    lock.lock();
  }
  is_tended_ = false;
}

}  // namespace nnhal::wire
