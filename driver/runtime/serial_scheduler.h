#pragma once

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
// model does. Whoever has the device also runs the slices of others that are due first. When its
// own work ends it passes the rest to the scheduler's thread, which goes on for as long as there is
// any. So a busy device never waits for a thread to wake.
//
// Changing clients costs the caches their contents, and wakes three threads. So the device is kept
// for a moment for a client that calls back to back, until that client has had its turn.
class SerialScheduler final : public Scheduler {
 public:
  SerialScheduler();

  absl::Status Run(Share& client, Priority priority, const ExecuteOptions& options,
                   TakeTurn take_turn, Kind kind = Kind::kUnlikeAnyOther) override;
  int64_t load() const override;

 private:
  struct Job;
  using Lock = std::unique_lock<std::mutex>;

  void Admit(Job& job);
  void Finish(Job& job, absl::Status outcome);
  void Await(Job& job, Lock& lock);
  bool GoesBefore(const Share& a, const Share& b) const;
  Job& NextJob() const;
  Job& InPlaceOf(Job& due) const;
  bool TryToTakeDevice(const Job& job);
  bool IsWorthKeeping() const;
  void PassDeviceOn();
  void ChargeForKeeping();
  void RunNextSlice(Lock& lock);
  void ServeQueue(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::vector<Job*> jobs_;  // Oldest first.
  const Job* running_ = nullptr;
  std::shared_ptr<Share> last_;  // The client whose slice is running, or ran last.
  enum class Holder : uint8_t { kNobody, kCaller, kQueueThread, kKeptForLast };
  Holder holder_ = Holder::kNobody;
  bool queue_thread_sleeps_ = false;  // If not, it looks every so often whether it is needed.
  std::condition_variable_any queue_thread_needed_;
  std::jthread queue_thread_;
};

}  // namespace nnhal::driver
