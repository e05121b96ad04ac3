// Runs the rewrite of one loop.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "driver/loops/loop_plan.h"
#include "driver/runtime/value.h"

namespace nnhal::driver {
class Interpreter;
}

namespace nnhal::driver::loops {

// The error of a loop that would only have run into its timeout.
absl::Status LoopNeverEnds();

// Part of an Interpreter. It keeps its memory, so that a repeated run allocates nothing.
class LoopRunner {
 public:
  // `plan` has a rewrite.
  LoopRunner(const LoopPlan& plan, Interpreter& interpreter);

  // Replaces the loop's `values` with those that it exits with. If the rewrite does not hold for
  // them, it leaves them alone and returns false. The times are as for StepThroughLoop.
  absl::StatusOr<bool> Run(std::vector<Value>& values, std::chrono::nanoseconds timeout,
                           Deadline enclosing);

 private:
  struct Track {
    Value first;  // In pass 0.
    Stride stride;

    Binding At(int64_t pass) const {
      return {first.binding.buffer, first.binding.offset + stride.OffsetAt(pass)};
    }
  };

  absl::StatusOr<bool> TryToRun(std::vector<Value>& values, Deadline end);
  absl::Status CountPassesFor(const std::vector<Value>& values);
  absl::StatusOr<bool> PlaceWindows();
  bool PlaceWindow(const Rewrite::Rows& rows, Track& track) const;
  absl::StatusOr<bool> Step(Deadline end);
  absl::StatusOr<bool> TryToRepeat(Deadline end);
  absl::Status Repeat(const Program& program, Deadline end);
  void Bind(const Slot& slot, int64_t pass);
  absl::Status Exit(std::vector<Value>& values);

  Track& OutputTrack(size_t output) { return tracks_[rewrite_.views.size() + output]; }

  const LoopPlan& plan_;
  const Rewrite& rewrite_;
  Interpreter& interpreter_;

  std::chrono::nanoseconds timeout_{0};
  Passes passes_;
  std::vector<int32_t> numbers_;  // By FormulaId.
  std::vector<Value> variables_;
  std::vector<Track> tracks_;
  std::vector<Value> outputs_;
  std::vector<Binding> bindings_;
  std::vector<Stride> strides_;
};

}  // namespace nnhal::driver::loops
