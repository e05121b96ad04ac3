#include "service/workers/worker_supervisor.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <utility>

#include "hal/base/thread.h"
#include "service/workers/back_off.h"
#include "service/workers/host/confinement.h"
#include "service/workers/proxy/reply_checks.h"

namespace nnhal::workers {
namespace {

using service::LogLevel;
using service::LogLine;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kFirstWait{50};
constexpr seconds kLongestWait{10};
constexpr seconds kHealthyAge{5};  // After a life this long, the wait is the first again.

// A caller waits for a restart that is due this soon, and for that long in all. One with another
// device to fall back on is better served by an error.
constexpr milliseconds kSoon{500};
constexpr seconds kLongestCallersWait{10};

// Without Landlock, any process of the daemon's user may read the daemon through /proc.
void ProtectDaemon() {
  static std::once_flag once;
  if (HasLandlock()) return;
  std::call_once(once, [] {
    prctl(PR_SET_DUMPABLE, 0);
    LogLine(LogLevel::kInfo, "this kernel has no Landlock, so workers can open the daemon's keys");
  });
}

}  // namespace

WorkerSupervisor::WorkerSupervisor(WorkerOptions options, std::vector<BackendInfo> devices)
    : options_(std::move(options)), devices_(std::move(devices)) {}

absl::StatusOr<std::shared_ptr<WorkerSupervisor>> WorkerSupervisor::Start(WorkerOptions options) {
  auto self = std::make_shared<WorkerSupervisor>(std::move(options), std::vector<BackendInfo>());
  std::unique_lock lock(self->mutex_);
  self->is_on_trial_ = true;
  NNHAL_RETURN_IF_ERROR(self->Launch());
  self->changed_.wait(lock, [&] { return self->state_ != State::kStarting; });
  if (self->is_on_trial_) return self->last_failure_;
  return self;
}

// The caller holds the lock.
absl::Status WorkerSupervisor::Launch() {
  ProtectDaemon();
  NNHAL_ASSIGN_OR_RETURN(thread_,
                         StartThread([this](const std::stop_token& stop) { Supervise(stop); }));
  state_ = State::kStarting;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Worker>> WorkerSupervisor::Current(
    absl::FunctionRef<absl::Status()> still_wanted) {
  constexpr milliseconds kInterval{5};
  const Deadline end = DeadlineAfter(kLongestCallersWait);
  std::unique_lock lock(mutex_);
  if (state_ == State::kUnused) NNHAL_RETURN_IF_ERROR(Launch());
  while (worker_ == nullptr || worker_->is_ending()) {
    if (state_ == State::kWaiting && TimeUntil(next_start_) > kSoon) {
      return absl::UnavailableError(Text("the device's worker will be restarted in ",
                                         std::chrono::ceil<seconds>(TimeUntil(next_start_)).count(),
                                         " s, since it has failed: ", last_failure_.message()));
    }
    if (HasPassed(end)) return absl::UnavailableError("the device's worker is still starting");
    NNHAL_RETURN_IF_ERROR(still_wanted());
    changed_.wait_for(lock, kInterval);
  }
  return worker_;
}

void WorkerSupervisor::Supervise(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "nnhal-supervise");
  BackOff back_off(kFirstWait, kLongestWait);
  while (true) {
    const absl::Status failure = RunOneLife(stop);
    std::unique_lock lock(mutex_);
    if (worker_ != nullptr && BootClock::now() - running_since_ >= kHealthyAge) back_off.Reset();
    const milliseconds wait = back_off.Next();
    const bool is_news = worker_ != nullptr || failure != last_failure_;
    worker_ = nullptr;
    last_failure_ = failure;
    next_start_ = DeadlineAfter(wait);
    state_ = State::kWaiting;
    changed_.notify_all();
    if (is_on_trial_ || stop.stop_requested()) return;
    lock.unlock();
    LogLine(is_news ? LogLevel::kWarning : LogLevel::kDebug, "a worker has failed",
            {{"worker", options_.name},
             {"reason", std::string(failure.message())},
             {"restart_in_ms", wait.count()}});
    lock.lock();
    if (changed_.wait_for(lock, stop, wait, [&] { return stop.stop_requested(); })) return;
    state_ = State::kStarting;
    ++restarts_;
  }
}

absl::Status WorkerSupervisor::RunOneLife(const std::stop_token& stop) {
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, Worker::Start(options_));
  absl::StatusOr<std::vector<BackendInfo>> devices = worker->AwaitHello(stop);
  const absl::Status started =
      devices.ok() ? Welcome(worker, *std::move(devices)) : devices.status();
  if (started.ok()) worker->AttendUntilItEnds(stop);
  const std::string ending = worker->Bury(stop);
  return started.ok() ? GeneralFailure(ending) : started;
}

absl::Status WorkerSupervisor::Welcome(const std::shared_ptr<Worker>& worker,
                                       std::vector<BackendInfo> devices) {
  for (const BackendInfo& device : devices) NNHAL_RETURN_IF_ERROR(CheckInfo(device));
  std::unique_lock lock(mutex_);
  if (std::exchange(is_on_trial_, false)) devices_ = devices;
  // Clients have been told of the first, and caches are tied to their versions.
  const auto are_alike = [](const BackendInfo& a, const BackendInfo& b) {
    return a.name == b.name && a.version == b.version && a.queues <= b.queues;
  };
  if (!std::ranges::equal(devices_, devices, are_alike)) {
    return GeneralFailure("its devices or their versions have changed, so restart the daemon");
  }
  worker_ = worker;
  running_since_ = BootClock::now();
  state_ = State::kRunning;
  changed_.notify_all();
  const LogLevel level = restarts_ > 0 ? LogLevel::kInfo : LogLevel::kDebug;
  lock.unlock();
  LogLine(level, "a worker has started", {{"worker", options_.name}, {"pid", worker->pid()}});
  return absl::OkStatus();
}

service::WorkerReport WorkerSupervisor::Report() const {
  const std::scoped_lock lock(mutex_);
  service::WorkerReport report = {.state = state_,
                                  .restarts = restarts_,
                                  .pid = worker_ != nullptr ? worker_->pid() : 0,
                                  .last_failure = std::string(last_failure_.message())};
  for (const BackendInfo& device : devices_) report.devices.push_back(device.name);
  return report;
}

}  // namespace nnhal::workers
