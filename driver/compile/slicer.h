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

namespace nnhal::driver {

// The commands from `first` up to `end`, or some pieces of the one at `first`.
struct Slice {
  int32_t first = 0;
  int32_t end = 0;
  Pieces pieces;
  bool is_unfinished = false;  // Whether more pieces of that command are to come.
};

// It cuts by work, or by measured time if the backend states a time_per_slice. Thread-safe.
//
// Measured times wander, and a backend may record each slice that it has not seen. So a timed slice
// is a power of two of commands and starts at a multiple of that, which leaves few to choose from.
// Of a command that is too long, it is a power of two of pieces.
class Slicer {
 public:
  // A run that has the device to itself is not cut if it takes no longer than this many slices.
  // Otherwise its slices are half that, since two of them are in flight.
  static constexpr int kStretch = 8;

  // As in CommandInfo.
  struct Cost {
    double work = 0;
    int32_t pieces = 1;
  };

  Slicer(std::span<const Cost> commands, const BackendInfo& backend);

  bool is_timed() const { return time_per_slice_.count() > 0; }

  // The longest that a run may hold the device at once. 0 if it cuts by work.
  std::chrono::nanoseconds TimePerSlice(bool is_shared) const {
    return time_per_slice_ * (is_shared ? 1 : kStretch);
  }

  // The slice that follows `last`, which is empty at the start of a run.
  Slice After(const Slice& last, bool is_shared) const;

  // How many passes over all the commands fit into one slice, and at least 1.
  int64_t MostPasses(bool is_shared) const;

  // Notes that one pass over `slice` took `time`.
  void Learn(const Slice& slice, std::chrono::nanoseconds time);

 private:
  struct Command {
    Cost cost;
    std::optional<double> nanoseconds;  // If it has been measured.

    // While it runs in pieces: its time at the pace of the latest slice, and of the slowest.
    double latest = 0;
    double slowest = 0;
  };

  // The caller of these holds the lock. Times are in nanoseconds.
  double Estimate(const Command& command) const;
  double Estimate(int32_t first, int32_t end) const;
  double LimitAfter(const Slice& last, bool is_shared) const;
  Slice OneCommandWithin(const Slice& last, double limit) const;
  static void LearnFromPieces(Command& command, const Slice& slice, double time);

  const double work_per_slice_;
  const std::chrono::nanoseconds time_per_slice_;
  double total_work_ = 0;
  std::vector<int32_t> ends_by_work_;

  mutable std::mutex mutex_;
  std::vector<Command> commands_;    // Empty if it cuts by work.
  double nanoseconds_per_work_ = 0;  // For those that have not been measured.
};

}  // namespace nnhal::driver
