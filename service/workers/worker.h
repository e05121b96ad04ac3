#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "hal/base/janitor.h"
#include "hal/base/unique_id.h"
#include "service/workers/process.h"
#include "service/workers/watchdog.h"
#include "service/workers/wire/control.h"
#include "service/workers/wire/conversation.h"

namespace nnhal::workers {

struct WorkerOptions {
  std::string name;                    // For the log: "vulkan", or a plug-in's file.
  std::vector<std::string> arguments;  // For its Loader.
  Confinement confinement;

  // For its start and for each call, as a Watchdog counts. 0 is no limit.
  std::chrono::nanoseconds timeout = std::chrono::seconds(30);

  std::function<void(service::LogLevel, const std::string&)> log;  // Takes its backends' lines.
};

// One life of a worker process, as the daemon sees it. All that the process held ends with it: a
// call that it was answering fails with kDeviceUnavailable, and a later one with kDeadObject.
// Neither returns before the process has gone, or has been killed and is stuck in the kernel.
// Thread-safe.
class Worker {
 public:
  // The thread that starts a worker must then attend to it, by calling these in turn.
  static absl::StatusOr<std::shared_ptr<Worker>> Start(const WorkerOptions& options);
  absl::StatusOr<std::vector<BackendInfo>> AwaitHello(const std::stop_token& stop);
  void AttendUntilItEnds(const std::stop_token& stop);  // A stop lets it close its devices.

  // Makes sure that it ends, and returns why it did. A process that is stuck in the kernel still
  // holds its device, so this waits for it until `stop`.
  std::string Bury(const std::stop_token& stop);

  // Calls `talk(Conversation&, expected)` on a lane of its own, with how long the last call of this
  // `kind` there took. If the conversation breaks, the worker is killed.
  template <typename Talk>
  auto Converse(int kind, const Talk& talk)
      -> std::invoke_result_t<Talk, Conversation&, std::chrono::nanoseconds> {
    Caller caller(*this);
    NNHAL_RETURN_IF_ERROR(caller.Begin(kind));
    std::chrono::nanoseconds& last_time = caller.line().last_times[kind];
    const BootClock::time_point start = BootClock::now();
    Conversation conversation(*caller.line().lane);
    auto reply = talk(conversation, last_time);
    last_time = BootClock::now() - start;
    NNHAL_RETURN_IF_ERROR(caller.End(conversation.failure()));
    NNHAL_RETURN_IF_ERROR(conversation.abandonment());
    return reply;
  }

  // For a call during which the worker has nothing to ask.
  template <typename Call>
  absl::StatusOr<typename Call::Reply> Ask(const Call& call, UniqueFd enclosed = {}) {
    return Converse(call::All::IndexOf<Call>(), [&](Conversation& worker, auto expected) {
      Conversation::NoServer none;
      worker.lane().Enclose(std::move(enclosed));
      return worker.Ask(call, none, expected);
    });
  }

  // Never waits, since a client of another device may be the one to drop a cache or a pool.
  void Release(Handle handle);

  // Returns once all that was released is free. Its quota may have been taken again by then.
  void FinishReleasing();

  // Ends it, and returns the error for the call that has found it at fault.
  absl::Status Kill(const absl::Status& reason);

  // Whether it has ended, or is about to. The error is then kDeadObject.
  bool is_ending() const { return is_ending_; }
  absl::Status CheckIsAlive() const { return is_ending_ ? Gone() : absl::OkStatus(); }

  // How many calls it was answering for clients when it ended.
  int64_t interrupted_calls() const { return interrupted_calls_; }

  pid_t pid() const { return process_->pid(); }

 private:
  // A lane, and what goes with it on this side.
  struct Line {
    std::unique_ptr<Lane> lane;
    int kind = 0;  // Of its present call.
    std::optional<Watchdog> watchdog;
    std::map<int, std::chrono::nanoseconds> last_times;
  };
  using Lines = std::list<Line>;

  // Holds a line for one conversation.
  class Caller {
   public:
    explicit Caller(Worker& worker) : worker_(worker) {}
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller();

    absl::Status Begin(int kind);
    Line& line() const { return **line_; }
    absl::Status End(const absl::Status& failure);

   private:
    Worker& worker_;
    std::optional<Lines::iterator> line_;
  };

  Worker(WorkerOptions options, std::unique_ptr<Process> process, UniqueFd control,
         UniqueFd stop_event);

  absl::Status OpenLane(Line& line);
  absl::Status Watch(Line& line, int64_t ticks);
  std::optional<control::ToDaemon> Listen(std::chrono::milliseconds longest, bool& is_closed);
  void BeginToEnd(std::string_view reason);
  void CloseIfUnused();
  std::string AwaitEnd() const;
  absl::Status Gone() const;

  const WorkerOptions options_;
  const std::unique_ptr<Process> process_;
  UniqueFd control_;  // For its attendant until it has ended, and for whoever holds a line.
  UniqueFd stop_event_;
  std::atomic<int64_t> pulses_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::atomic<int64_t> interrupted_calls_ = 0;

  mutable std::mutex mutex_;
  mutable std::condition_variable ended_;
  bool has_ended_ = false;
  std::string reason_;  // Why it ends. Empty until that is known.
  Lines idle_;          // The last to be used comes first, since its thread may be polling.
  Lines busy_;
  std::vector<Handle> released_;

  std::mutex releasing_;  // Keeps releases in order.
  Janitor janitor_;       // Last, so that it ends first.
};

// An object in a worker, or the name for one that a call is about to make.
class RemoteObject {
 public:
  explicit RemoteObject(std::shared_ptr<Worker> worker)
      : worker_(std::move(worker)), handle_{UniqueId()} {}
  RemoteObject(RemoteObject&&) = default;
  RemoteObject& operator=(RemoteObject&&) = delete;
  ~RemoteObject() {
    if (worker_ != nullptr) worker_->Release(handle_);
  }

  const std::shared_ptr<Worker>& worker() const { return worker_; }
  Handle handle() const { return handle_; }

 private:
  std::shared_ptr<Worker> worker_;
  Handle handle_;
};

}  // namespace nnhal::workers
