#include "driver/runtime/serial_scheduler.h"

#include <pthread.h>

#include <algorithm>
#include <new>
#include <optional>
#include <utility>

#include "hal/base/checkpoint.h"
#include "hal/base/spin.h"
#include "hal/base/thread.h"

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

// Whatever a client is owed, its work keeps no equal waiting for longer than this at a time.
constexpr nanoseconds kLongestStreak = std::chrono::milliseconds(3);

// Most slices end sooner than the first, and are never set aside. In a longer one, the scheduler
// chooses anew as often as the second says.
constexpr nanoseconds kUndisturbedTime = std::chrono::milliseconds(1);
constexpr nanoseconds kReviewInterval = std::chrono::microseconds(250);

// The thread may be the queue's, and the device must be passed on whatever happens.
absl::StatusOr<bool> TakeOneTurn(Scheduler::TakeTurn take_turn) {
  try {
    Turn turn;
    return take_turn(turn);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the daemon is out of memory");
  }
}

}  // namespace

struct SerialScheduler::Job {
  // Counts the time since `counted_until` as spent waiting.
  void CountWait(BootClock::time_point now) {
    if (waited != nullptr && counted_until) *waited += now - *counted_until;
    counted_until = now;
  }

  Share& client;
  Priority priority;
  const ExecuteOptions& options;
  TakeTurn take_turn;
  Kind kind;
  nanoseconds* waited;
  std::optional<BootClock::time_point> counted_until;
  std::atomic<BootClock::time_point> next_review;
  bool has_begun = false;
  bool is_in_slice = false;  // That is either running or set aside.
  bool is_on_queue_thread = false;
  std::optional<absl::Status> outcome;
  std::condition_variable woken;
  std::jthread former_queue_thread;  // It ends with the slice in which it was set aside.
};

SerialScheduler::SerialScheduler()
    : queue_thread_([this](const std::stop_token& stop) { ServeQueue(stop); }) {}

int64_t SerialScheduler::load() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(jobs_);
}

absl::Status SerialScheduler::Run(Share& client, Priority priority, const ExecuteOptions& options,
                                  TakeTurn take_turn, Kind kind, nanoseconds* waited) {
  Job job = {client, priority, options, take_turn, kind, waited};
  Lock lock(mutex_);
  Admit(job);
  bool has_device = TryToTakeDevice(job);
  while (has_device && !job.outcome && &NextJob() == &job) has_device = RunSlice(job, lock);
  if (has_device) PassDeviceOn();
  if (!job.outcome) Await(job, lock);
  return *std::move(job.outcome);
}

bool SerialScheduler::TryToTakeDevice(const Job& job) {
  if (holder_ == Holder::kKeptForLast && (&job.client == last_.get() || !IsWorthKeeping())) {
    ChargeForKeeping();
  } else if (holder_ != Holder::kNobody) {
    return false;
  }
  holder_ = Holder::kJob;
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
  } else if (IsWorthKeeping()) {
    holder_ = Holder::kKeptForLast;
    if (queue_thread_sleeps_) queue_thread_needed_.notify_one();
  } else if (Job& next = NextJob(); next.is_in_slice) {
    holder_ = Holder::kJob;
    StartRunning(next);
    next.woken.notify_all();
  } else {
    holder_ = Holder::kQueueThread;
    queue_thread_needed_.notify_one();
  }
}

// So a client gains nothing by having the device kept and then staying away.
void SerialScheduler::ChargeForKeeping() {
  const nanoseconds idled = BootClock::now() - last_->last_slice_end;
  last_->Charge(idled);
  last_->idling += (std::min(idled, Share::kBriefAbsence) - last_->idling) / 8;
}

void SerialScheduler::Admit(Job& job) {
  // What a slice has had while it was alone must not count against it later.
  if (running_ != nullptr) ChargeForRunning();
  if (job.client.jobs == 0 && &job.client == last_.get()) streak_ = {};
  if (!jobs_.empty() && job.client.jobs == 0) {
    job.client.came_back_soon = BootClock::now() - job.client.last_slice_end < Share::kBriefAbsence;
    job.client.idling -= job.client.idling / 64;
  }
  jobs_.push_back(&job);
  has_several_jobs_.store(jobs_.size() > 1, std::memory_order_relaxed);
  job.client.AddJob();
}

void SerialScheduler::Finish(Job& job, absl::Status outcome) {
  std::erase(jobs_, &job);
  has_several_jobs_.store(jobs_.size() > 1, std::memory_order_relaxed);
  job.client.RemoveJob();
  job.outcome = std::move(outcome);
  job.woken.notify_all();
}

void SerialScheduler::Await(Job& job, Lock& lock) {
  job.CountWait(BootClock::now());
  lock.unlock();
  WaitWhileWanted(job, [&] { return job.outcome.has_value(); });
  lock.lock();
  job.woken.wait(lock, [&] { return !job.is_in_slice; });
  if (!job.outcome) Finish(job, CheckStillWanted(job.options));
  job.CountWait(BootClock::now());
}

// Called without the lock, which the callback takes: it may run in its constructor, or hold up its
// destructor.
void SerialScheduler::WaitWhileWanted(Job& job, absl::FunctionRef<bool()> is_over) {
  const std::stop_callback on_cancel(job.options.cancellation, [&] {
    const std::scoped_lock waking(mutex_);
    job.woken.notify_all();
  });
  Lock lock(mutex_);
  while (!is_over() && CheckStillWanted(job.options).ok())
    job.woken.wait_for(lock, TimeUntil(job.options.deadline));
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

// Null if none competes.
SerialScheduler::Job* SerialScheduler::FirstOf(absl::FunctionRef<bool(Job&)> competes) const {
  Job* first = nullptr;
  for (Job* job : jobs_) {
    if (!competes(*job)) continue;
    if (first == nullptr ||
        (&job->client == &first->client ? job->priority > first->priority
                                        : GoesBefore(job->client, first->client))) {
      first = job;
    }
  }
  return first;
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

SerialScheduler::Job& SerialScheduler::NextJob() const {
  Job& due = InPlaceOf(*FirstOf([](Job& /*job*/) { return true; }));
  if (&due.client != last_.get() || streak_ < kLongestStreak) return due;
  Job* const equal = FirstOf([&](Job& job) {
    return job.client.rank == due.client.rank && &InPlaceOf(job).client != &due.client;
  });
  return equal != nullptr ? InPlaceOf(*equal) : due;
}

void SerialScheduler::StartRunning(Job& job) {
  if (last_.get() != &job.client) {
    last_ = job.client.shared_from_this();
    streak_ = {};
  }
  running_ = &job;
  job.has_begun = job.is_in_slice = true;
  const BootClock::time_point now = BootClock::now();
  job.CountWait(now);
  job.next_review.store(now + kUndisturbedTime, std::memory_order_relaxed);
  ++busy_devices;
}

void SerialScheduler::ChargeForRunning() {
  const BootClock::time_point now = BootClock::now();
  const nanoseconds time = now - *std::exchange(running_->counted_until, now);
  streak_ += time;
  running_->client.Charge(time);
  running_->client.last_slice_end = now;
  running_->client.MarkChosen();
}

void SerialScheduler::StopRunning() {
  --busy_devices;
  ChargeForRunning();
  running_ = nullptr;
}

// The calling thread has the device. Returns whether it still has: not if the slice was abandoned
// while it was set aside.
bool SerialScheduler::RunSlice(Job& job, Lock& lock) {
  if (absl::Status wanted = CheckStillWanted(job.options); !wanted.ok()) {
    Finish(job, std::move(wanted));
    return true;
  }
  StartRunning(job);
  lock.unlock();
  const absl::StatusOr<bool> has_more =
      Supervise([&] { return Poll(job); }, [&] { return TakeOneTurn(job.take_turn); });
  lock.lock();

  const bool has_device = running_ == &job;
  if (has_device) StopRunning();
  job.is_in_slice = false;
  if (!has_more.ok() || !*has_more) {
    Finish(job, has_more.status());
  } else if (absl::Status wanted = CheckStillWanted(job.options); !wanted.ok()) {
    Finish(job, std::move(wanted));
  }
  return has_device;
}

// Each thread that works on the job's slice comes here. The first to find that another job is due
// sets the slice aside, and all of them then wait.
absl::Status SerialScheduler::Poll(Job& job) {
  if (has_several_jobs_.load(std::memory_order_relaxed) &&
      HasPassed(job.next_review.load(std::memory_order_relaxed))) {
    Lock lock(mutex_);
    if (running_ == &job) {
      ChargeForRunning();
      if (&NextJob() != &job) SetAside(job);
    }
    if (running_ == &job) {
      job.next_review.store(DeadlineAfter(kReviewInterval), std::memory_order_relaxed);
    } else {
      lock.unlock();
      WaitWhileWanted(job, [&] { return running_ == &job; });
    }
  }
  return CheckStillWanted(job.options);
}

// If the system has no thread to give, the slice goes on until its next review.
void SerialScheduler::SetAside(Job& job) {
  if (job.is_on_queue_thread) {
    absl::StatusOr<std::jthread> successor =
        StartThread([this](const std::stop_token& stop) { ServeQueue(stop); });
    if (!successor.ok()) return;
    job.former_queue_thread = std::exchange(queue_thread_, *std::move(successor));
    job.former_queue_thread.request_stop();
    job.is_on_queue_thread = false;
  }
  StopRunning();
  PassDeviceOn();
}

bool SerialScheduler::RunQueuedSlice(Job& job, Lock& lock) {
  job.is_on_queue_thread = true;
  const bool has_device = RunSlice(job, lock);
  job.is_on_queue_thread = false;
  return has_device;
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
      Job* const next = jobs_.empty() ? nullptr : &NextJob();
      if (next == nullptr || next->is_in_slice || RunQueuedSlice(*next, lock)) PassDeviceOn();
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
