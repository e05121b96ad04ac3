#include "client/plan/step_runner.h"

#include <algorithm>
#include <utility>

#include "client/transport/scratch_pool.h"
#include "hal/base/byte_size.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::plan {
namespace {

// Enough for one room after another to double all the way to the limit.
constexpr int kMostAttempts = 64;

// A driver's time beside the device's is its own work, unless there is more of it than that takes.
std::chrono::nanoseconds WaitIn(const ExecutionResult& result) {
  constexpr std::chrono::microseconds kMostOverhead{250};
  if (!result.timing) return {};
  const std::chrono::nanoseconds beside = result.timing->in_driver - result.timing->on_device;
  return beside > kMostOverhead ? beside : std::chrono::nanoseconds(0);
}

}  // namespace

StepRunner::StepRunner(const Plan& plan, int64_t subgraph, size_t index)
    : plan_(plan),
      subgraph_(subgraph),
      index_(index),
      block_(plan.blocks.at(subgraph)),
      step_(block_.steps[index]),
      burst_(step_.prepared->CreateBurst()) {
  for (const int32_t operand : step_.outputs) {
    const Operand& output = block_.subgraph.operands[operand];
    rooms_.push_back(IsFullyKnown(output) ? output.byte_size()
                                          : RoundUp(output.element_size(), kPreferredAlignment));
  }
}

std::string StepRunner::Label() const {
  return Text(StepLabel(subgraph_, index_), " on ", plan_.candidates[step_.place].name);
}

absl::Status StepRunner::Run(Frame& frame, const ExecuteOptions& options) {
  const bool may_spill = options.spill_outputs;
  ExecuteOptions own = options;
  own.spill_outputs = true;  // No step is to run twice for the sake of a temporary.
  bool has_asked_device = false;
  absl::Status failure = RunUntilItFits(frame, may_spill, [&](Request request) {
    has_asked_device = true;
    return ExecuteOnDevice(std::move(request), own);
  });
  if (failure.ok()) return failure;
  if (step_.fallback == nullptr || !has_asked_device || HasShortOutput(frame) ||
      WritesState(frame) || !Patience::Check().ok()) {
    return WithContext(failure, Label());
  }
  plan_.warn(Text(Label(), " failed, so it runs on ", plan_.candidates.back().name, ": ",
                  failure.message()));
  return RunUntilItFits(frame, may_spill, [&](const Request& request) {
    return step_.fallback->Execute(request, own);
  });
}

absl::StatusOr<ExecutionResult> StepRunner::ExecuteOnDevice(Request request,
                                                            const ExecuteOptions& options) {
  if (!last_ || last_->first != request) {
    NNHAL_ASSIGN_OR_RETURN(ValidatedRequest validated,
                           ValidateRequest(request, step_.prepared->interface()));
    last_.emplace(std::move(request), std::move(validated));
  }
  return burst_->Execute(last_->second, options);
}

absl::Status StepRunner::RunUntilItFits(Frame& frame, bool may_spill, Execute execute) {
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    NNHAL_RETURN_IF_ERROR(AllocateDynamicOutputs(frame));
    NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, execute(RequestFor(block_, step_, frame)));
    NNHAL_RETURN_IF_ERROR(CheckAnswer(frame, result));
    if (!result.outputs_sufficient()) {
      NNHAL_RETURN_IF_ERROR(MakeRoom(frame, may_spill, result));
      if (!result.has_values()) continue;
    }
    for (size_t i = 0; i < step_.outputs.size(); ++i) {
      Value& value = frame[step_.outputs[i]];
      auto& [resolved, is_sufficient] = result.output_shapes[i];
      if (!is_sufficient) {
        value.pool = result.spills[i].memory;
        value.offset = result.spills[i].offset;
      }
      const bool is_exact =
          block_.subgraph.operands[step_.outputs[i]].is_tensor() && NeedsToBeExact(resolved);
      value.shape = {std::move(resolved), is_exact};
    }
    copied_state_bytes_ = result.copied_state_bytes;
    waited_ = WaitIn(result);
    profile_ = std::move(result.profile);
    for (CommandTime& time : profile_) step_.numbering.ToSource(time.command);
    return absl::OkStatus();
  }
  return GeneralFailure("its outputs grow with every attempt");
}

// A shape is learned anew each time, since it may differ between the passes of a loop.
absl::Status StepRunner::AllocateDynamicOutputs(Frame& frame) {
  int64_t end = 0;
  for (size_t i = 0; i < step_.outputs.size(); ++i) {
    Value& value = frame[step_.outputs[i]];
    if (!value.is_dynamic) continue;
    value.offset = end;
    value.room = rooms_[i];
    value.shape = block_.subgraph.operands[step_.outputs[i]].shape();
    end += RoundUp(std::max<int64_t>(rooms_[i], 1), kPreferredAlignment);
  }
  if (end == 0) return absl::OkStatus();
  if (dynamic_pool_ == nullptr || dynamic_pool_->size() < end) {
    NNHAL_ASSIGN_OR_RETURN(dynamic_pool_, CreateScratchPool(end));
  }
  for (const int32_t operand : step_.outputs) {
    if (frame[operand].is_dynamic) frame[operand].pool = dynamic_pool_;
  }
  return absl::OkStatus();
}

// Later steps will read as many bytes as these shapes say, so a device's word is not enough.
absl::Status StepRunner::CheckAnswer(const Frame& frame, const ExecutionResult& result) const {
  if (result.output_shapes.size() != step_.outputs.size()) {
    return GeneralFailure("it reported ", result.output_shapes.size(), " shapes for ",
                          Counted(std::ssize(step_.outputs), "output"));
  }
  for (size_t i = 0; i < step_.outputs.size(); ++i) {
    const auto& [shape, is_sufficient] = result.output_shapes[i];
    const Operand& operand = block_.subgraph.operands[step_.outputs[i]];
    const Value& value = frame[step_.outputs[i]];
    const absl::StatusOr<int64_t> size = CheckedByteSize(operand, shape);
    const auto is_possible = [&] {
      if (!is_sufficient) {
        return !IsFullyKnown(operand, value.shape) && MergeShapes({shape}, value.shape);
      }
      if (!result.has_values()) return MergeShapes({shape}, value.shape).has_value();
      return Satisfies(shape, value.shape) && (operand.is_tensor() || shape.empty()) &&
             (value.pool.memory == nullptr || *size <= value.room);
    };
    if (!size.ok() || !is_possible()) {
      return GeneralFailure("output ", i, ": it reported the impossible shape ", ShapeText(shape));
    }
  }
  return absl::OkStatus();
}

// For the next attempt or the next run. Fails unless it is worth going on.
absl::Status StepRunner::MakeRoom(Frame& frame, bool may_spill, const ExecutionResult& result) {
  for (size_t i = 0; i < step_.outputs.size(); ++i) {
    const auto& [shape, is_sufficient] = result.output_shapes[i];
    const Operand& operand = block_.subgraph.operands[step_.outputs[i]];
    Value& value = frame[step_.outputs[i]];
    if (is_sufficient) continue;
    const int64_t needed =
        IsFullyKnown(operand, {shape}) ? operand.WithShape(shape).byte_size() : 0;
    if (!value.is_dynamic) {
      (may_spill ? value.has_spilled : value.is_short) = true;
      value.is_dynamic = may_spill;
      if (!may_spill || needed <= rooms_[i]) continue;
    }
    if (needed <= rooms_[i] && rooms_[i] > kMaxOperandBytes / 2) {
      return GeneralFailure("output ", i, " does not fit in ", SizeText(rooms_[i]));
    }
    rooms_[i] = needed > rooms_[i] ? needed : 2 * rooms_[i];
  }
  if (!HasShortOutput(frame)) return absl::OkStatus();
  for (size_t i = 0; i < step_.outputs.size(); ++i) {
    Value& value = frame[step_.outputs[i]];
    value.shape = *MergeShapes({result.output_shapes[i].dimensions}, value.shape);
  }
  return MakeStatus(ErrorStatus::kOutputInsufficientSize, "an output's buffer is too small");
}

bool StepRunner::HasShortOutput(const Frame& frame) const {
  return std::ranges::any_of(step_.outputs, [&](int32_t i) { return frame[i].is_short; });
}

bool StepRunner::WritesState(const Frame& frame) const {
  return std::ranges::any_of(step_.outputs, [&](int32_t i) { return HoldsState(frame[i].pool); });
}

}  // namespace nnhal::plan
