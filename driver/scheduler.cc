#include "driver/scheduler.h"

#include <pthread.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace nnhal::driver {
namespace {

using std::chrono::nanoseconds;

// Changing jobs costs the caches their contents, so a job goes on until it is this far ahead.
constexpr nanoseconds kQuantum = std::chrono::milliseconds(2);

// Idle time is not saved up, beyond this much. It exceeds the quantum, so that a client that comes
// back goes first.
constexpr nanoseconds kHeadStart = 2 * kQuantum;

}  // namespace

// A node of the tree rank, account, client. Guarded by the scheduler's mutex.
struct Scheduler::Share {
  std::shared_ptr<Share> parent;
  int rank = 0;
  int jobs = 0;
  nanoseconds used{0};
  nanoseconds clock{0};  // The most that a child had used when it was chosen.
};

struct Scheduler::Job {
  Share& client;
  Priority priority;
  const ExecuteOptions& options;
  RunSlice run_slice;
  std::optional<absl::Status> outcome;
  std::condition_variable woken;
};

Scheduler::Scheduler() : queue_thread_([this](const std::stop_token& stop) { ServeQueue(stop); }) {}

Scheduler::~Scheduler() = default;

std::shared_ptr<Scheduler::Share> Scheduler::ShareOf(const Tenant& tenant) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(shares_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Share> share;
  for (int depth = 0; depth < 3; ++depth) {
    std::weak_ptr<Share>& entry = shares_[{depth, tenant.rank, depth > 0 ? tenant.account : 0,
                                           depth > 1 ? tenant.client : 0}];
    std::shared_ptr<Share> child = entry.lock();
    if (child == nullptr) entry = child = std::make_shared<Share>(Share{share, tenant.rank});
    share = std::move(child);
  }
  return share;
}

int64_t Scheduler::load() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(jobs_);
}

absl::Status Scheduler::Run(Share& client, Priority priority, const ExecuteOptions& options,
                            RunSlice run_slice) {
  Job job = {client, priority, options, run_slice};
  Lock lock(mutex_);
  Admit(job);
  if (holder_ != Holder::kNobody) {
    Await(job, lock);
    return *std::move(job.outcome);
  }
  holder_ = Holder::kCaller;
  while (!job.outcome) {
    if (absl::Status wanted = CheckStillWanted(options); wanted.ok()) {
      RunNextSlice(lock);
    } else {
      Finish(job, std::move(wanted));
    }
  }
  holder_ = jobs_.empty() ? Holder::kNobody : Holder::kQueueThread;
  if (holder_ == Holder::kQueueThread) queue_thread_needed_.notify_one();
  return *std::move(job.outcome);
}

void Scheduler::Admit(Job& job) {
  jobs_.push_back(&job);
  for (Share* share = &job.client; share->parent != nullptr; share = share->parent.get()) {
    if (share->jobs++ == 0) share->used = std::max(share->used, share->parent->clock - kHeadStart);
  }
}

void Scheduler::Finish(Job& job, absl::Status outcome) {
  std::erase(jobs_, &job);
  if (last_ == &job) last_ = nullptr;
  for (Share* share = &job.client; share->parent != nullptr; share = share->parent.get()) {
    --share->jobs;
  }
  job.outcome = std::move(outcome);
  job.woken.notify_one();
}

// Returns with `lock` released.
void Scheduler::Await(Job& job, Lock& lock) {
  // The callback takes the lock, and may run in its constructor or hold up its destructor.
  lock.unlock();
  const std::stop_callback on_cancel(job.options.cancellation, [&] {
    const std::scoped_lock waking(mutex_);
    job.woken.notify_one();
  });
  lock.lock();
  while (!job.outcome) {
    if (absl::Status wanted = CheckStillWanted(job.options); wanted.ok()) {
      job.woken.wait_for(lock, TimeUntil(job.options.deadline));
    } else if (slice_running_ && last_ == &job) {
      job.woken.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
    } else {
      Finish(job, std::move(wanted));
    }
  }
  lock.unlock();
}

bool Scheduler::GoesBefore(const Job& a, const Job& b) const {
  if (a.client.rank != b.client.rank) return a.client.rank > b.client.rank;
  if (&a.client == &b.client) return a.priority > b.priority;
  const bool same_account = a.client.parent == b.client.parent;
  const auto used = [&](const Job& job) {
    const Share* last = last_ == nullptr ? nullptr : &last_->client;
    const Share* share = &job.client;
    if (!same_account) {
      share = share->parent.get();
      last = last == nullptr ? nullptr : last->parent.get();
    }
    return share == last ? share->used - kQuantum : share->used;
  };
  return used(a) < used(b);
}

void Scheduler::RunNextSlice(Lock& lock) {
  Job* job = jobs_.front();
  for (Job* other : jobs_) {
    if (GoesBefore(*other, *job)) job = other;
  }
  if (absl::Status wanted = CheckStillWanted(job->options); !wanted.ok()) {
    return Finish(*job, std::move(wanted));
  }
  last_ = job;
  slice_running_ = true;
  for (Share* share = &job->client; share->parent != nullptr; share = share->parent.get()) {
    share->parent->clock = std::max(share->parent->clock, share->used);
  }

  lock.unlock();
  const auto start = BootClock::now();
  const absl::StatusOr<bool> has_more = job->run_slice();
  const nanoseconds elapsed = BootClock::now() - start;
  lock.lock();

  slice_running_ = false;
  for (Share* share = &job->client; share != nullptr; share = share->parent.get()) {
    share->used += elapsed;
  }
  if (!has_more.ok() || !*has_more) return Finish(*job, has_more.status());
  if (absl::Status wanted = CheckStillWanted(job->options); !wanted.ok()) {
    Finish(*job, std::move(wanted));
  }
}

void Scheduler::ServeQueue(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "nnhal-queue");
  Lock lock(mutex_);
  while (queue_thread_needed_.wait(lock, stop, [&] { return holder_ == Holder::kQueueThread; })) {
    while (!jobs_.empty()) RunNextSlice(lock);
    holder_ = Holder::kNobody;
  }
}

}  // namespace nnhal::driver
