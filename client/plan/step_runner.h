// Runs one step on its device, with as much memory as its outputs turn out to need.
#pragma once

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
  // is marked short there, and the result is an error. If the device fails, the step's fallback
  // runs.
  absl::Status Run(Frame& frame, const ExecuteOptions& options);

  // Lets go of the last request, which may hold a caller's memory.
  void ForgetRequest() { last_.reset(); }

  // Of the last run, if it was asked for.
  std::vector<CommandTime> TakeProfile() { return std::move(profile_); }

 private:
  using Execute = absl::FunctionRef<absl::StatusOr<ExecutionResult>(Request)>;

  absl::StatusOr<ExecutionResult> ExecuteOnDevice(Request request, const ExecuteOptions& options);
  absl::Status RunUntilItFits(Frame& frame, Execute execute);
  absl::Status AllocateDynamicOutputs(Frame& frame);
  absl::Status CheckAnswer(const Frame& frame, const ExecutionResult& result) const;
  absl::Status MakeRoom(Frame& frame, const ExecutionResult& result);
  bool HasShortOutput(const Frame& frame) const;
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
};

}  // namespace nnhal::plan
