// Decides whose work a device does next.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/device/options.h"

namespace nnhal::driver {

// Work comes in slices, and before each the scheduler chooses anew: the highest rank, then the
// account and within it the client that have had the least time on the device, then the highest
// priority, and then the oldest. Thread-safe.
//
// On an idle device the caller runs its own slices, since waking a thread takes longer than a small
// model does. Whoever has the device also runs the slices of others that are due first. When its
// own work ends it passes the rest to the scheduler's thread, which goes on for as long as there is
// any. So a busy device never waits for a thread to wake.
//
// Changing clients costs the caches their contents, and wakes three threads. So the device is kept
// for a moment for a client that calls back to back, until that client has had its turn.
class Scheduler {
 public:
  // What one client, account or rank has had of the device.
  struct Share;

  // Does one slice, on any thread, and says whether there is another.
  using RunSlice = absl::FunctionRef<absl::StatusOr<bool>()>;

  Scheduler();
  ~Scheduler();

  // The same for all models of one client. Its history lasts as long as someone holds it.
  std::shared_ptr<Share> ShareOf(const Tenant& tenant);

  // Blocks until the last slice has ended, one has failed, or the work is no longer wanted.
  absl::Status Run(Share& client, Priority priority, const ExecuteOptions& options,
                   RunSlice run_slice);

  // How many calls of Run are in progress.
  int64_t load() const;

 private:
  struct Job;
  using Lock = std::unique_lock<std::mutex>;

  void Admit(Job& job);
  void Finish(Job& job, absl::Status outcome);
  void Await(Job& job, Lock& lock);
  bool GoesBefore(const Share& a, const Share& b) const;
  Job& NextJob() const;
  bool TryToTakeDevice(const Job& job);
  bool IsWorthKeeping() const;
  void PassDeviceOn();
  void ChargeForKeeping();
  void RunNextSlice(Lock& lock);
  void ServeQueue(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::map<std::tuple<int, int, uint64_t, uint64_t>, std::weak_ptr<Share>> shares_;
  std::vector<Job*> jobs_;  // Oldest first.
  const Job* running_ = nullptr;
  std::shared_ptr<Share> last_;  // The client whose slice is running, or ran last.
  enum class Holder : uint8_t { kNobody, kCaller, kQueueThread, kKeptForLast };
  Holder holder_ = Holder::kNobody;
  bool queue_thread_sleeps_ = false;  // If not, it looks every so often whether it is needed.
  std::condition_variable_any queue_thread_needed_;
  std::jthread queue_thread_;
};

// One model's place in a scheduler.
struct Ticket {
  Scheduler& scheduler;
  std::shared_ptr<Scheduler::Share> client;
  Priority priority = Priority::kMedium;
};

}  // namespace nnhal::driver
