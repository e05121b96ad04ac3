#include "service/workers/worker.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

namespace nnhal::workers {
namespace {

using std::chrono::milliseconds;

// Each has a thread in the worker.
constexpr size_t kMostIdleLanes = 4;

// For closing its devices, and for a killed process to go.
constexpr milliseconds kGrace{1000};

// Long enough to gather all that one model held.
constexpr milliseconds kReleaseDelay{2};

}  // namespace

Worker::Worker(WorkerOptions options, std::unique_ptr<Process> process, UniqueFd control,
               UniqueFd stop_event)
    : options_(std::move(options)),
      process_(std::move(process)),
      control_(std::move(control)),
      stop_event_(std::move(stop_event)),
      janitor_(kReleaseDelay, [this] {
        FinishReleasing();
        return false;
      }) {}

absl::StatusOr<std::shared_ptr<Worker>> Worker::Start(const WorkerOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(auto sockets, MakePacketSockets());
  NNHAL_RETURN_IF_ERROR(control::Send(sockets.first.get(), options.confinement, Blocking::kNo));
  UniqueFd stop_event(eventfd(0, EFD_CLOEXEC));
  if (!stop_event.valid()) return SystemError("cannot create an event");
  NNHAL_ASSIGN_OR_RETURN(auto process, Process::Start(options.arguments, sockets.second.get()));
  return std::shared_ptr<Worker>(
      new Worker(options, std::move(process), std::move(sockets.first), std::move(stop_event)));
}

// Deals with all messages but a hello.
std::optional<control::ToDaemon> Worker::Listen(milliseconds longest, bool& is_closed) {
  pollfd socket = {control_.get(), POLLIN};
  if (poll(&socket, 1, static_cast<int>(longest.count())) <= 0) return std::nullopt;
  auto message = control::Receive<control::ToDaemon>(control_.get(), Sender::kWorker);
  is_closed = !message;
  if (is_closed) return std::nullopt;
  if (const auto* line = std::get_if<control::LogLine>(&*message);
      line != nullptr && options_.log) {
    options_.log(std::min(line->level, service::LogLevel::kError), line->text);
  }
  if (std::holds_alternative<control::Pulse>(*message)) ++pulses_;
  return message;
}

absl::StatusOr<std::vector<BackendInfo>> Worker::AwaitHello(const std::stop_token& stop) {
  // It answers no pulse until its backends are made, so each tick stands for one.
  int64_t ticks = 0;
  Watchdog watchdog(Lane::kTick, options_.timeout, /*compiles=*/true, {});
  Deadline tick = DeadlineAfter(Lane::kTick);
  for (bool is_closed = false; !is_closed && !stop.stop_requested();) {
    std::optional<control::ToDaemon> message = Listen(Lane::kTick, is_closed);
    if (auto* hello = message ? std::get_if<control::Hello>(&*message) : nullptr) {
      NNHAL_RETURN_IF_ERROR(hello->status);
      return std::move(hello->devices);
    }
    if (!HasPassed(tick)) continue;
    tick = DeadlineAfter(Lane::kTick);
    NNHAL_RETURN_IF_ERROR(watchdog.Tick({++ticks, process_->CpuTime()}),
                          "its worker did not start");
  }
  return GeneralFailure("its worker did not start: ", Bury(stop));
}

void Worker::AttendUntilItEnds(const std::stop_token& stop) {
  bool is_closed = false;
  {
    const std::stop_callback wake(stop, [this] { eventfd_write(stop_event_.get(), 1); });
    std::array<pollfd, 2> watched = {{{control_.get(), POLLIN}, {stop_event_.get(), POLLIN}}};
    while (!is_closed && !stop.stop_requested()) {
      poll(watched.data(), watched.size(), -1);
      Listen(milliseconds(0), is_closed);
    }
  }
  shutdown(control_.get(), SHUT_WR);
  const Deadline end = DeadlineAfter(kGrace);
  while (!is_closed && !HasPassed(end)) Listen(Lane::kTick, is_closed);
}

std::string Worker::Bury(const std::stop_token& stop) {
  BeginToEnd("");
  std::optional<std::string> ending = process_->AwaitEnd(kGrace);
  std::unique_lock lock(mutex_);
  if (reason_.empty()) reason_ = ending.value_or("it is stuck in the kernel");
  has_ended_ = true;
  idle_.clear();
  released_ = {};
  CloseIfUnused();
  ended_.notify_all();
  lock.unlock();
  while (!ending && !stop.stop_requested()) ending = process_->AwaitEnd(kGrace);
  return reason_;
}

// A client's pool keeps every worker that it has met. The caller holds the lock.
void Worker::CloseIfUnused() {
  if (!has_ended_ || !busy_.empty()) return;
  control_ = UniqueFd();
  stop_event_ = UniqueFd();
}

void Worker::BeginToEnd(std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  if (is_ending_.exchange(true)) return;
  reason_ = reason;
  interrupted_calls_ = std::ssize(busy_) -
                       std::ranges::count(busy_, call::All::IndexOf<call::Release>(), &Line::kind);
  process_->Kill();
  shutdown(control_.get(), SHUT_RDWR);  // The attendant wakes, even if a child has the other end.
  for (const Line& line : busy_) {
    if (line.lane != nullptr) line.lane->Close();
  }
}

std::string Worker::AwaitEnd() const {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return has_ended_; });
  return reason_;
}

absl::Status Worker::Kill(const absl::Status& reason) {
  // A lane or a socket that is closed says only that the process is on its way out.
  BeginToEnd(absl::IsUnavailable(reason) ? "" : std::string(reason.message()));
  return absl::UnavailableError(Text("the device's worker has failed: ", AwaitEnd()));
}

absl::Status Worker::Gone() const {
  return MakeStatus(ErrorStatus::kDeadObject,
                    Text("it was lost with the device's worker: ", AwaitEnd()));
}

void Worker::Release(Handle handle) {
  {
    const std::scoped_lock lock(mutex_);
    if (is_ending_) return;
    released_.push_back(handle);
  }
  janitor_.Call();
}

void Worker::FinishReleasing() {
  const std::scoped_lock in_order(releasing_);
  call::Release call;
  {
    const std::scoped_lock lock(mutex_);
    call.objects.swap(released_);
  }
  if (call.objects.empty() || Ask(call).ok()) return;
  // If there was no lane to be had, they go with the next.
  const std::scoped_lock lock(mutex_);
  if (!is_ending_) released_.insert(released_.begin(), call.objects.begin(), call.objects.end());
}

absl::Status Worker::OpenLane(Line& line) {
  UniqueFd far_end;
  NNHAL_ASSIGN_OR_RETURN(
      std::unique_ptr<Lane> lane,
      Lane::Create([this, &line](int64_t ticks) { return Watch(line, ticks); }, far_end));
  const absl::Status sent = control::Send(control_.get(), control::ToWorker(control::OpenLane()),
                                          Blocking::kNo, far_end.get());
  if (absl::IsUnavailable(sent)) BeginToEnd("");
  NNHAL_RETURN_IF_ERROR(CheckIsAlive());
  if (!sent.ok()) return WithContext(sent, "cannot reach the device's worker");
  const std::scoped_lock lock(mutex_);
  line.lane = std::move(lane);
  return absl::OkStatus();
}

absl::Status Worker::Watch(Line& line, int64_t ticks) {
  if (is_ending_) return absl::UnavailableError("it is ending");
  const Watchdog::Signs signs = {pulses_, process_->CpuTime()};
  // One that reads no more has a full socket, and the watchdog will see to it.
  control::Send(control_.get(), control::ToWorker(control::Pulse()), Blocking::kNo).IgnoreError();
  if (ticks > 1) return line.watchdog->Tick(signs);
  line.watchdog.emplace(Lane::kTick, options_.timeout, call::Compiles(line.kind), signs);
  return absl::OkStatus();
}

absl::Status Worker::Caller::Begin(int kind) {
  std::unique_lock lock(worker_.mutex_);
  if (worker_.is_ending_) {
    lock.unlock();
    return worker_.Gone();
  }
  if (worker_.idle_.empty()) worker_.idle_.emplace_back();
  line_ = worker_.idle_.begin();
  line().kind = kind;
  worker_.busy_.splice(worker_.busy_.end(), worker_.idle_, *line_);
  lock.unlock();
  return line().lane != nullptr ? absl::OkStatus() : worker_.OpenLane(line());
}

absl::Status Worker::Caller::End(const absl::Status& failure) {
  absl::Status outcome = failure.ok() ? failure : worker_.Kill(failure);
  Lines closed;  // After the lock.
  const std::scoped_lock lock(worker_.mutex_);
  const bool is_kept =
      !worker_.is_ending_ && line().lane != nullptr && worker_.idle_.size() < kMostIdleLanes;
  Lines& home = is_kept ? worker_.idle_ : closed;
  home.splice(home.begin(), worker_.busy_, *std::exchange(line_, std::nullopt));
  worker_.CloseIfUnused();
  return outcome;
}

// After an exception nobody knows what the worker is doing, or with whose memory.
Worker::Caller::~Caller() {
  if (!line_) return;
  End(line().lane != nullptr ? GeneralFailure("the daemon ran out of memory during a call")
                             : absl::OkStatus())
      .IgnoreError();
}

}  // namespace nnhal::workers
