// Cuts a program's commands into slices: the driver notices deadlines, and serves other clients,
// only between two of them.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "hal/backend.h"
#include "hal/device/description.h"

namespace nnhal::driver {

// It cuts by work, or by measured time if the backend states a time_per_slice. Thread-safe.
//
// Measured times wander, and a backend may record each slice that it has not seen. So a timed slice
// is a power of two of commands and starts at a multiple of that, which leaves few to choose from.
class Slicer {
 public:
  // A run that has the device to itself gets slices this many times as long.
  static constexpr int kStretch = 8;

  Slicer(std::span<const CommandDescription> commands, const BackendInfo& backend);

  bool is_timed() const { return time_per_slice_.count() > 0; }

  // 0 if it cuts by work.
  std::chrono::nanoseconds TimePerSlice(bool is_shared) const {
    return time_per_slice_ * (is_shared ? 1 : kStretch);
  }

  // Where the slice ends that starts at the command `first`. It has at least that one.
  int32_t EndOfSlice(int32_t first, bool is_shared) const;

  // How many passes over all the commands fit into one slice, and at least 1.
  int64_t MostPasses(bool is_shared) const;

  // Notes that one pass over the commands from `first` up to `end` took `time`.
  void Learn(int32_t first, int32_t end, std::chrono::nanoseconds time);

 private:
  struct Command {
    double work = 0;
    std::optional<double> nanoseconds;  // If it has been measured.
  };

  // In nanoseconds. The caller holds the lock.
  double Estimate(int32_t first, int32_t end) const;

  const double work_per_slice_;
  const std::chrono::nanoseconds time_per_slice_;
  double total_work_ = 0;
  std::vector<int32_t> ends_by_work_;

  mutable std::mutex mutex_;
  std::vector<Command> commands_;    // Empty if it cuts by work.
  double nanoseconds_per_work_ = 0;  // For those that have not been measured.
};

}  // namespace nnhal::driver
