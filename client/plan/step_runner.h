// Runs one step on its device, with as much memory as its outputs turn out to need.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/plan/value.h"

namespace nnhal::plan {

// One thread at a time may use it. The plan outlives it.
class StepRunner {
 public:
  StepRunner(const Plan& plan, int64_t subgraph, size_t index);

  // Leaves the outputs' shapes in `frame`. If an output of the whole model has too little room, it
  // spills if the options allow that. Otherwise it is marked short, and the result is an error. If
  // the device fails, the step's fallback runs.
  absl::Status Run(Frame& frame, const ExecuteOptions& options);

  // Lets go of the last request, which may hold a caller's memory.
  void ForgetRequest() { last_.reset(); }

  int64_t copied_state_bytes() const { return copied_state_bytes_; }  // By the last run.

  // How long the last run waited for its device, if it measured its timing.
  std::chrono::nanoseconds waited() const { return waited_; }

  // Of the last run, if it was asked for.
  std::vector<CommandTime> TakeProfile() { return std::move(profile_); }

 private:
  using Execute = absl::FunctionRef<absl::StatusOr<ExecutionResult>(Request)>;

  absl::StatusOr<ExecutionResult> ExecuteOnDevice(Request request, const ExecuteOptions& options);
  absl::Status RunUntilItFits(Frame& frame, bool may_spill, Execute execute);
  absl::Status AllocateDynamicOutputs(Frame& frame);
  absl::Status CheckAnswer(const Frame& frame, const ExecutionResult& result) const;
  absl::Status MakeRoom(Frame& frame, bool may_spill, const ExecutionResult& result);
  bool HasShortOutput(const Frame& frame) const;
  bool WritesState(const Frame& frame) const;
  std::string Label() const;

  const Plan& plan_;
  const int64_t subgraph_;
  const size_t index_;
  const Block& block_;
  const PlanStep& step_;
  const std::unique_ptr<Burst> burst_;
  std::optional<std::pair<Request, ValidatedRequest>> last_;  // Repeating it is faster.
  std::vector<int64_t> rooms_;  // By output. For a dynamic one, the most that it has needed.
  std::shared_ptr<const Memory> dynamic_pool_;
  std::vector<CommandTime> profile_;
  int64_t copied_state_bytes_ = 0;
  std::chrono::nanoseconds waited_{0};
};

}  // namespace nnhal::plan
