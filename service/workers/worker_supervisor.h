#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "service/monitoring/worker_report.h"
#include "service/workers/worker.h"

namespace nnhal::workers {

// Keeps one worker running: when it ends, another is started, after a wait that doubles while they
// end young. Thread-safe.
class WorkerSupervisor {
 public:
  // Starts the worker, and learns its devices from it. An error is its Loader's, or says how it
  // ended.
  static absl::StatusOr<std::shared_ptr<WorkerSupervisor>> Start(WorkerOptions options);

  // For devices that are known already. No process is started until one of them is used.
  WorkerSupervisor(WorkerOptions options, std::vector<BackendInfo> devices);

  // The same in every life of the worker.
  const std::vector<BackendInfo>& devices() const { return devices_; }

  // The worker that is running. It waits for one that is about to, for as long as `still_wanted`
  // is ok, and is otherwise Unavailable.
  absl::StatusOr<std::shared_ptr<Worker>> Current(absl::FunctionRef<absl::Status()> still_wanted);

  service::WorkerReport Report() const;

 private:
  using State = service::WorkerReport::State;

  absl::Status Launch();
  void Supervise(const std::stop_token& stop);
  absl::Status RunOneLife(const std::stop_token& stop);
  absl::Status Welcome(const std::shared_ptr<Worker>& worker, std::vector<BackendInfo> devices);

  const WorkerOptions options_;
  std::vector<BackendInfo> devices_;  // Fixed once they are known.

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  State state_ = State::kUnused;
  std::shared_ptr<Worker> worker_;  // While it runs.
  BootClock::time_point running_since_;
  bool is_on_trial_ = false;  // Start waits for its devices, and a failure is final.
  int64_t restarts_ = 0;
  absl::Status last_failure_;
  Deadline next_start_;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace nnhal::workers
