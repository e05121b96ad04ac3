#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "driver/compile/profiler.h"
#include "driver/compile/program.h"
#include "driver/runtime/scheduler.h"

namespace nnhal::driver {

// What all submissions of one run have in common.
struct RunSettings {
  std::span<const Hint> hints;
  Profiler* profiler = nullptr;  // If set, each command is submitted and timed by itself.

  // If set, it grows by the time of each slice that the device takes with a clock of its own.
  std::chrono::nanoseconds* clocked = nullptr;
};

// Submits a Program that has commands, slice by slice. All that it is given outlives it.
class ProgramRun {
 public:
  // `bindings` are as hal/graph/buffer.h orders them. A repeat of several passes is one slice.
  ProgramRun(const Program& program, std::span<const Binding> bindings, const RunSettings& settings,
             const Repeat& repeat = {})
      : program_(program), bindings_(bindings), settings_(settings), repeat_(repeat) {}

  // As Scheduler::TakeTurn. For as long as the turn is extended, it keeps the next slice queued
  // behind the one that it waits for.
  absl::StatusOr<bool> TakeTurn(Turn& turn);

 private:
  struct Flight;

  bool has_more() const {
    return last_.is_unfinished || last_.end < std::ssize(program_.commands());
  }
  Slice NextSlice(const Turn& turn) const;
  void Start(const Turn& turn, Flight& flight);
  absl::Status Finish(Flight& flight, Turn& turn);
  absl::Status Profile(const Turn& turn);
  absl::Status ProfileOneCommand(const Slice& slice, std::span<const Binding> bindings,
                                 const Turn& turn) const;

  const Program& program_;
  const std::span<const Binding> bindings_;
  const RunSettings& settings_;
  const Repeat repeat_;
  Slice last_;                      // That has been submitted.
  BootClock::time_point last_end_;  // Of a slice, if they are timed.
};

}  // namespace nnhal::driver
