#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "driver/runtime/scheduler.h"

namespace nnhal::driver {

// For a device that takes several slices at a time. A job borrows a queue for each turn, and takes
// the turn on its caller's thread. The device shares itself among the slices in flight, so the
// scheduler acts by holding jobs back:
//
// - A job waits while there is one of a higher rank, or one of its client with a higher priority.
// - Jobs that are well ahead of a rival's share have one queue between them. That one keeps the
//   device from running dry while the rival catches up.
class OverlappingScheduler final : public Scheduler {
 public:
  explicit OverlappingScheduler(int queues) : holders_(queues) {}

  absl::Status Run(Share& client, Priority priority, const ExecuteOptions& options,
                   TakeTurn take_turn, Kind kind = Kind::kUnlikeAnyOther,
                   std::chrono::nanoseconds* waited = nullptr) override;
  int64_t load() const override;

 private:
  struct Job;
  using Lock = std::unique_lock<std::mutex>;

  void Admit(Job& job);
  void LendQueues();
  absl::Status AwaitQueue(Job& job, Lock& lock);
  absl::StatusOr<bool> RunTurn(Job& job, TakeTurn take_turn, Lock& lock);
  void ReturnQueue(Job& job);
  bool IsShared() const { return jobs_.size() > 1 || recent_.size() > 1; }
  bool IsOutranked(const Job& job) const;
  bool IsAhead(const Share& client, BootClock::time_point now) const;
  void ForgetAbsentClients(BootClock::time_point now);

  mutable std::mutex mutex_;
  std::vector<Job*> jobs_;                      // Oldest first.
  std::vector<const Job*> holders_;             // By queue. Null if it is free.
  std::vector<std::shared_ptr<Share>> recent_;  // The clients that have a job, or had one lately.
};

}  // namespace nnhal::driver
