#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "driver/runtime/scheduler.h"

namespace nnhal::driver {

// For a device that takes one slice at a time.
//
// On an idle device the caller runs its own slices, since waking a thread takes longer than a small
// model does. When another's are due, it passes the device to the queue thread, which goes on for
// as long as there is work. So a busy device never waits for a thread to wake.
//
// A slice that goes on for long is *set aside* at a checkpoint (hal/base/checkpoint.h) when another
// job is due: its threads block there until it is chosen again. If the queue thread is one of them,
// it stays with that slice, and a new one takes its place.
//
// Changing clients costs the caches their contents, and wakes three threads. So the device is kept
// for a moment for a client that calls back to back, until that client has had its turn.
class SerialScheduler final : public Scheduler {
 public:
  SerialScheduler();

  absl::Status Run(Share& client, Priority priority, const ExecuteOptions& options,
                   TakeTurn take_turn, Kind kind = Kind::kUnlikeAnyOther,
                   std::chrono::nanoseconds* waited = nullptr) override;
  int64_t load() const override;

 private:
  struct Job;
  using Lock = std::unique_lock<std::mutex>;

  void Admit(Job& job);
  void Finish(Job& job, absl::Status outcome);
  void Await(Job& job, Lock& lock);
  void WaitWhileWanted(Job& job, absl::FunctionRef<bool()> is_over);

  bool GoesBefore(const Share& a, const Share& b) const;
  Job* FirstOf(absl::FunctionRef<bool(Job&)> competes) const;
  Job& InPlaceOf(Job& due) const;
  Job& NextJob() const;

  bool TryToTakeDevice(const Job& job);
  bool IsWorthKeeping() const;
  void PassDeviceOn();
  void ChargeForKeeping();

  void StartRunning(Job& job);
  void ChargeForRunning();
  void StopRunning();
  bool RunSlice(Job& job, Lock& lock);
  absl::Status Poll(Job& job);
  void SetAside(Job& job);
  bool RunQueuedSlice(Job& job, Lock& lock);
  void ServeQueue(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::vector<Job*> jobs_;                      // Oldest first.
  std::atomic<bool> has_several_jobs_ = false;  // A poll reads this without the lock.
  Job* running_ = nullptr;
  std::shared_ptr<Share> last_;         // The client whose slice is running, or ran last.
  std::chrono::nanoseconds streak_{0};  // How long it has had the device with no break in its work.
  enum class Holder : uint8_t { kNobody, kJob, kQueueThread, kKeptForLast };
  Holder holder_ = Holder::kNobody;
  bool queue_thread_sleeps_ = false;  // If not, it looks every so often whether it is needed.
  std::condition_variable_any queue_thread_needed_;
  std::jthread queue_thread_;
};

}  // namespace nnhal::driver
