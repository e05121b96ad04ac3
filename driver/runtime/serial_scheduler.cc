#include "driver/runtime/serial_scheduler.h"

#include <pthread.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "hal/base/spin.h"

namespace nnhal::driver {
namespace {

using std::chrono::nanoseconds;

// A client's turn lasts until it is this far ahead. One that calls back to back takes about half a
// millisecond to get up to speed, so its turn is longer.
constexpr nanoseconds kQuantum = std::chrono::milliseconds(2);
constexpr nanoseconds kBackToBackQuantum = std::chrono::milliseconds(8);
static_assert(kBackToBackQuantum < Share::kHeadStart);

// Keeping the device pays if it then stands idle for less than this on average. So it does for a
// client with a burst, and does not for one that calls by gRPC.
constexpr nanoseconds kIdlingThatPays = std::chrono::microseconds(100);

// How often the queue thread looks whether such a client has stayed away. A timer for each run
// would cost more than keeping the device saves.
constexpr nanoseconds kWatchInterval = std::chrono::milliseconds(1);

}  // namespace

struct SerialScheduler::Job {
  Share& client;
  Priority priority;
  const ExecuteOptions& options;
  TakeTurn take_turn;
  Kind kind;
  bool has_begun = false;
  std::optional<absl::Status> outcome;
  std::condition_variable woken;
};

SerialScheduler::SerialScheduler()
    : queue_thread_([this](const std::stop_token& stop) { ServeQueue(stop); }) {}

int64_t SerialScheduler::load() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(jobs_);
}

absl::Status SerialScheduler::Run(Share& client, Priority priority, const ExecuteOptions& options,
                                  TakeTurn take_turn, Kind kind) {
  Job job = {client, priority, options, take_turn, kind};
  Lock lock(mutex_);
  Admit(job);
  if (!TryToTakeDevice(job)) {
    Await(job, lock);
    return *std::move(job.outcome);
  }
  while (!job.outcome) {
    if (absl::Status wanted = CheckStillWanted(options); wanted.ok()) {
      RunNextSlice(lock);
    } else {
      Finish(job, std::move(wanted));
    }
  }
  PassDeviceOn();
  return *std::move(job.outcome);
}

bool SerialScheduler::TryToTakeDevice(const Job& job) {
  if (holder_ == Holder::kKeptForLast && (&job.client == last_.get() || !IsWorthKeeping())) {
    ChargeForKeeping();
  } else if (holder_ != Holder::kNobody) {
    return false;
  }
  holder_ = Holder::kCaller;
  return true;
}

// Never against a lower rank, which has nothing but the gaps that a higher one leaves.
bool SerialScheduler::IsWorthKeeping() const {
  if (jobs_.empty() || last_ == nullptr || last_->jobs > 0 || !last_->came_back_soon) return false;
  if (last_->idling > kIdlingThatPays) return false;
  const Share& next = NextJob().client;
  return next.rank == last_->rank && GoesBefore(*last_, next);
}

void SerialScheduler::PassDeviceOn() {
  if (jobs_.empty()) {
    holder_ = Holder::kNobody;
    return;
  }
  holder_ = IsWorthKeeping() ? Holder::kKeptForLast : Holder::kQueueThread;
  if (holder_ == Holder::kQueueThread || queue_thread_sleeps_) queue_thread_needed_.notify_one();
}

// So a client gains nothing by having the device kept and then staying away.
void SerialScheduler::ChargeForKeeping() {
  const nanoseconds idled = BootClock::now() - last_->last_slice_end;
  last_->Charge(idled);
  last_->idling += (std::min(idled, Share::kBriefAbsence) - last_->idling) / 8;
}

void SerialScheduler::Admit(Job& job) {
  if (!jobs_.empty() && job.client.jobs == 0) {
    job.client.came_back_soon = BootClock::now() - job.client.last_slice_end < Share::kBriefAbsence;
    job.client.idling -= job.client.idling / 64;
  }
  jobs_.push_back(&job);
  job.client.AddJob();
}

void SerialScheduler::Finish(Job& job, absl::Status outcome) {
  std::erase(jobs_, &job);
  job.client.RemoveJob();
  job.outcome = std::move(outcome);
  job.woken.notify_one();
}

// Returns with `lock` released.
void SerialScheduler::Await(Job& job, Lock& lock) {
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
    } else if (running_ == &job) {
      job.woken.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
    } else {
      Finish(job, std::move(wanted));
    }
  }
  lock.unlock();
}

bool SerialScheduler::GoesBefore(const Share& a, const Share& b) const {
  if (a.rank != b.rank) return a.rank > b.rank;
  const bool same_account = a.parent == b.parent;
  const auto used = [&](const Share& client) {
    const Share& share = same_account ? client : *client.parent;
    const bool has_the_turn =
        last_ != nullptr && &share == (same_account ? last_ : last_->parent).get();
    if (!has_the_turn) return share.used;
    return share.used - (last_->came_back_soon ? kBackToBackQuantum : kQuantum);
  };
  return used(a) < used(b);
}

SerialScheduler::Job& SerialScheduler::NextJob() const {
  Job* next = jobs_.front();
  for (Job* job : jobs_) {
    if (&job->client == &next->client ? job->priority > next->priority
                                      : GoesBefore(job->client, next->client)) {
      next = job;
    }
  }
  return *next;
}

// The job of the same kind that `due` waits for, or else itself. That one gets the turn, so nothing
// can hold it up. Its own client is charged. Within a client, priority still comes first.
SerialScheduler::Job& SerialScheduler::InPlaceOf(Job& due) const {
  if (due.has_begun || due.kind == Kind::kUnlikeAnyOther) return due;
  const auto begun = std::ranges::find_if(jobs_, [&](const Job* job) {
    return job->has_begun && job->kind == due.kind && job->client.parent == due.client.parent &&
           job->priority == due.priority;
  });
  return begun != jobs_.end() ? **begun : due;
}

void SerialScheduler::RunNextSlice(Lock& lock) {
  Job* job = &InPlaceOf(NextJob());
  if (absl::Status wanted = CheckStillWanted(job->options); !wanted.ok()) {
    return Finish(*job, std::move(wanted));
  }
  if (last_.get() != &job->client) last_ = job->client.shared_from_this();
  running_ = job;
  job->has_begun = true;
  job->client.MarkChosen();

  lock.unlock();
  ++busy_devices;
  const auto start = BootClock::now();
  Turn turn;
  const absl::StatusOr<bool> has_more = job->take_turn(turn);
  const auto end = BootClock::now();
  --busy_devices;
  lock.lock();

  running_ = nullptr;
  job->client.Charge(end - start);
  job->client.last_slice_end = end;
  if (!has_more.ok() || !*has_more) return Finish(*job, has_more.status());
  if (absl::Status wanted = CheckStillWanted(job->options); !wanted.ok()) {
    Finish(*job, std::move(wanted));
  }
}

void SerialScheduler::ServeQueue(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "nnhal-queue");
  Lock lock(mutex_);
  const auto has_device = [&] { return holder_ == Holder::kQueueThread; };
  while (!stop.stop_requested()) {
    if (holder_ == Holder::kKeptForLast &&
        HasPassed(last_->last_slice_end + Share::kBriefAbsence)) {
      ChargeForKeeping();
      holder_ = Holder::kQueueThread;
    }
    if (has_device()) {
      if (!jobs_.empty()) RunNextSlice(lock);
      PassDeviceOn();
    } else if (holder_ == Holder::kKeptForLast || jobs_.size() > 1) {
      queue_thread_needed_.wait_for(lock, stop, kWatchInterval, has_device);
    } else {
      queue_thread_sleeps_ = true;
      queue_thread_needed_.wait(lock, stop,
                                [&] { return has_device() || holder_ == Holder::kKeptForLast; });
      queue_thread_sleeps_ = false;
    }
  }
}

}  // namespace nnhal::driver
