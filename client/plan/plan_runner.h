// Walks a compound plan: runs its waves of steps, and interprets IF and WHILE.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "client/plan/step_runner.h"
#include "hal/device/loop_stepping.h"

namespace nnhal::plan {

// Holds an arena, and a burst for each step. It serves one run at a time, and the plan outlives it.
class PlanRunner {
 public:
  explicit PlanRunner(const Plan& plan) : plan_(plan) {}

  // Falls back for a step, and then for the whole model, as far as the plan allows.
  absl::StatusOr<ExecutionResult> Run(const ValidatedRequest& request,
                                      const ExecuteOptions& options);

 private:
  struct BlockState {
    const Block& block;
    Frame frame;
    std::vector<std::unique_ptr<StepRunner>> runners;  // By step. Null for an interpreted one.
  };

  absl::Status SetUp();
  absl::StatusOr<ExecutionResult> RunSteps(const Request& request);

  // `loop_end` is the earliest timeout of the loops around, by `clock_`.
  absl::Status RunBlock(BlockState& state, Deadline loop_end);
  absl::Status RunWave(BlockState& state, size_t first, size_t end);
  absl::Status RunControlFlow(BlockState& state, const PlanStep& step, Deadline loop_end);
  absl::Status RunLoop(const PlanStep& step, std::vector<Value>& values, Deadline loop_end);
  absl::Status Call(int64_t subgraph, std::span<const Value> inputs, std::span<const Value> outputs,
                    Deadline loop_end);
  void AddToProfile(StepRunner& runner, BootClock::time_point start);

  const Plan& plan_;
  std::shared_ptr<const Memory> arena_;
  std::map<int64_t, BlockState> blocks_;
  uint64_t last_request_ = 0;

  // Of the run in progress.
  ExecuteOptions options_;
  LoopClock clock_;
  bool loop_timed_out_ = false;
  int64_t copied_state_bytes_ = 0;
  BootClock::time_point start_;
  std::vector<CommandTime> profile_;
  std::map<std::pair<const StepRunner*, size_t>, size_t> profile_positions_;
};

}  // namespace nnhal::plan
