#include "driver/runtime/overlapping_scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "hal/base/spin.h"
#include "hal/base/status.h"

namespace nnhal::driver {
namespace {

using std::chrono::nanoseconds;

// More than a slice or two, so that equals do not hold each other back.
constexpr nanoseconds kMostLead = Share::kHeadStart / 2;

// Slices stay short for this long after another client's last run, since it may well be back.
constexpr nanoseconds kMemory = std::chrono::milliseconds(100);

// Of two clients of one rank. It is negative if `a` has had less.
nanoseconds Lead(const Share& a, const Share& b) { return a.Against(b).used - b.Against(a).used; }

}  // namespace

struct OverlappingScheduler::Job {
  Share& client;
  Priority priority;
  const ExecuteOptions& options;
  nanoseconds* waited;
  std::optional<int32_t> queue;
  std::condition_variable woken;
};

int64_t OverlappingScheduler::load() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(jobs_);
}

absl::Status OverlappingScheduler::Run(Share& client, Priority priority,
                                       const ExecuteOptions& options, TakeTurn take_turn,
                                       Kind /*kind*/, nanoseconds* waited) {
  Job job = {client, priority, options, waited};
  Lock lock(mutex_);
  Admit(job);
  const absl::Cleanup leave = [&] {
    ReturnQueue(job);
    std::erase(jobs_, &job);
    client.RemoveJob();
    LendQueues();
  };
  for (bool has_more = true; has_more;) {
    NNHAL_RETURN_IF_ERROR(AwaitQueue(job, lock));
    NNHAL_ASSIGN_OR_RETURN(has_more, RunTurn(job, take_turn, lock));
    ReturnQueue(job);
  }
  return absl::OkStatus();
}

void OverlappingScheduler::Admit(Job& job) {
  const BootClock::time_point now = BootClock::now();
  ForgetAbsentClients(now);
  Share& client = job.client;
  if (std::ranges::count(recent_, &client, &std::shared_ptr<Share>::get) == 0)
    recent_.push_back(client.shared_from_this());
  jobs_.push_back(&job);
  // It has held others back through a brief absence, so it pays for that.
  if (const nanoseconds away = now - client.last_slice_end;
      client.jobs == 0 && away < Share::kBriefAbsence) {
    client.Charge(away);
  }
  client.AddJob();
}

void OverlappingScheduler::ForgetAbsentClients(BootClock::time_point now) {
  std::erase_if(recent_, [&](const std::shared_ptr<Share>& client) {
    return client->jobs == 0 && now - client->last_slice_end > kMemory;
  });
}

bool OverlappingScheduler::IsOutranked(const Job& job) const {
  return std::ranges::any_of(jobs_, [&](const Job* other) {
    return &other->client == &job.client ? other->priority > job.priority
                                         : other->client.rank > job.client.rank;
  });
}

// One that calls back to back is a rival between its calls too, or each gap would let all in.
bool OverlappingScheduler::IsAhead(const Share& client, BootClock::time_point now) const {
  return std::ranges::any_of(recent_, [&](const std::shared_ptr<Share>& rival) {
    if (rival->jobs == 0 && now - rival->last_slice_end >= Share::kBriefAbsence) return false;
    return rival->rank == client.rank ? Lead(client, *rival) > kMostLead
                                      : rival->rank > client.rank;
  });
}

// Jobs that are held back wait for one in flight, whose end comes here again. So no timer is
// needed.
void OverlappingScheduler::LendQueues() {
  const BootClock::time_point now = BootClock::now();
  const auto is_ahead = [&](const Job* job) { return job != nullptr && IsAhead(job->client, now); };
  for (int32_t queue = 0; queue < std::ssize(holders_); ++queue) {
    if (holders_[queue] != nullptr) continue;
    const bool one_ahead_runs = std::ranges::any_of(holders_, is_ahead);
    Job* next = nullptr;
    for (Job* job : jobs_) {
      if (job->queue || (next != nullptr && Lead(job->client, next->client).count() >= 0)) continue;
      if (!IsOutranked(*job) && !(one_ahead_runs && is_ahead(job))) next = job;
    }
    if (next == nullptr) return;
    holders_[queue] = next;
    next->queue = queue;
    next->client.MarkChosen();
    next->woken.notify_one();
  }
}

void OverlappingScheduler::ReturnQueue(Job& job) {
  if (job.queue) holders_[*job.queue] = nullptr;
  job.queue.reset();
}

absl::Status OverlappingScheduler::AwaitQueue(Job& job, Lock& lock) {
  LendQueues();
  if (!job.queue) {
    const BootClock::time_point start = BootClock::now();
    // The callback takes the lock, and may run in its constructor or hold up its destructor.
    lock.unlock();
    {
      const std::stop_callback on_cancel(job.options.cancellation, [&] {
        const std::scoped_lock waking(mutex_);
        job.woken.notify_one();
      });
      Lock waiting(mutex_);
      while (!job.queue && CheckStillWanted(job.options).ok())
        job.woken.wait_for(waiting, TimeUntil(job.options.deadline));
    }
    lock.lock();
    if (job.waited != nullptr) *job.waited += BootClock::now() - start;
  }
  return CheckStillWanted(job.options);
}

absl::StatusOr<bool> OverlappingScheduler::RunTurn(Job& job, TakeTurn take_turn, Lock& lock) {
  Share& client = job.client;
  BootClock::time_point paid_until = BootClock::now();
  const bool is_shared = IsShared();
  const auto extend = [&] {
    if (is_shared) return false;
    const std::scoped_lock asking(mutex_);
    const BootClock::time_point now = BootClock::now();
    client.Charge(now - std::exchange(paid_until, now));
    client.MarkChosen();
    return !IsShared() && CheckStillWanted(job.options).ok();
  };
  Turn turn = {*job.queue, is_shared, extend};

  ++busy_devices;
  lock.unlock();
  const absl::Cleanup settle = [&] {
    --busy_devices;
    lock.lock();
    client.last_slice_end = BootClock::now();
    // A shared turn may have spent most of its time behind the slices of others.
    const nanoseconds elapsed = client.last_slice_end - paid_until;
    const bool is_clocked = is_shared && turn.clocked.count() > 0;
    const nanoseconds own = is_clocked ? std::min(turn.clocked, elapsed) : elapsed;
    client.Charge(own);
    if (job.waited != nullptr) *job.waited += elapsed - own;
    ForgetAbsentClients(client.last_slice_end);
  };
  return take_turn(turn);
}

}  // namespace nnhal::driver
