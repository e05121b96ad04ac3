#include "client/integrations/nnapi/execution_state.h"

#include <algorithm>
#include <new>
#include <utility>

namespace nnhal::nnapi {
namespace {

// The operand with what `type` adds to its shape.
absl::StatusOr<OperandInfo> Refine(const OperandInfo& operand,
                                   const ANeuralNetworksOperandType* type) {
  if (type == nullptr) return operand;
  NNHAL_ASSIGN_OR_RETURN(OperandInfo given, ToOperandInfo(*type));
  given.extra_params = operand.extra_params;
  given.extension = operand.extension;
  if (!SameEncoding(given, operand) || !Satisfies(given.dimensions, operand.shape())) {
    return InvalidArgument("is ", operand, " in the model, got ", given);
  }
  NNHAL_RETURN_IF_ERROR(ValidateOperandInfo(given));
  return given;
}

// How many of a buffer's bytes are the argument's. The rest is padding.
absl::StatusOr<size_t> DataLength(const OperandInfo& info, Direction direction, size_t length,
                                  bool allows_padding) {
  if (!IsFullyKnown(info)) {
    if (direction == Direction::kInput) {
      return InvalidArgument("needs a fully known shape, got ", ShapeText(info.dimensions));
    }
    if (length == 0) return InvalidArgument("the length must be above 0");
    return std::min<size_t>(length, kMaxOperandBytes);
  }
  const auto size = static_cast<size_t>(info.byte_size());
  if (length == size || (allows_padding && length > size)) return size;
  return InvalidArgument(info, " needs ", size, " bytes, got length ", length);
}

}  // namespace

ExecutionState::ExecutionState(CompiledModel model, bool is_for_one_device)
    : model_(std::move(model)),
      is_for_one_device_(is_for_one_device),
      inputs_(model_.inputs().size()),
      outputs_(model_.outputs().size()),
      is_set_(inputs_.size() + outputs_.size()) {}

absl::Status ExecutionState::CheckPreparing() const {
  return phase_ == Phase::kPreparing ? absl::OkStatus() : BadState("the execution has started");
}

const std::vector<InterfaceOperand>& ExecutionState::Operands(Direction direction) const {
  return model_.prepared()->interface().operands(direction);
}

absl::Status ExecutionState::Configure(absl::FunctionRef<absl::Status(ExecutionSettings&)> change) {
  const std::scoped_lock lock(mutex_);
  NNHAL_RETURN_IF_ERROR(CheckPreparing());
  return change(settings_);
}

absl::Status ExecutionState::AllowPadding(bool allow) {
  return Configure([&](ExecutionSettings& settings) {
    if (std::count(is_set_.begin(), is_set_.end(), true) > 0) {
      return BadState("an argument has been set already");
    }
    settings.allows_padding = allow;
    return absl::OkStatus();
  });
}

absl::StatusOr<OperandType> ExecutionState::TypeOf(Direction direction, int32_t index) const {
  NNHAL_RETURN_IF_ERROR(CheckIndex(direction == Direction::kInput ? "input" : "output", index,
                                   Operands(direction).size()));
  return Operands(direction)[index].type;
}

absl::Status ExecutionState::SetArgument(Direction direction, int32_t index,
                                         const ANeuralNetworksOperandType* type,
                                         ANeuralNetworksMemory::Region region) {
  const std::scoped_lock lock(mutex_);
  NNHAL_RETURN_IF_ERROR(CheckPreparing());
  NNHAL_RETURN_IF_ERROR(TypeOf(direction, index).status());
  const size_t position = index + (direction == Direction::kInput ? 0 : inputs_.size());
  if (is_set_[position]) return BadState(Text(direction, " ", index, " is set already"));
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, Refine(Operands(direction)[index], type), direction, " ",
                         index);
  if (region.described != nullptr) {
    NNHAL_ASSIGN_OR_RETURN(info, InRole(*region.described, direction, index, info), direction, " ",
                           index);
    if (region.buffer == nullptr) stand_ins_.emplace_back(direction, region.described);
  } else if (region.bytes.data() != nullptr) {
    NNHAL_ASSIGN_OR_RETURN(
        const size_t length,
        DataLength(info, direction, region.bytes.size(), settings_.allows_padding), direction, " ",
        index);
    region.bytes = region.bytes.first(length);
  }
  if (direction == Direction::kInput) {
    inputs_[index] = {region.bytes, std::move(info.dimensions), region.shared, region.buffer};
  } else {
    outputs_[index] = {region.bytes, std::move(info.dimensions), region.shared, region.buffer};
  }
  mappings_.push_back(std::move(region.owner));
  is_set_[position] = true;
  return absl::OkStatus();
}

// The argument with what `memory` adds to its shape.
absl::StatusOr<OperandInfo> ExecutionState::InRole(const DescribedMemory& memory,
                                                   Direction direction, int32_t index,
                                                   const OperandInfo& argument) const {
  if (!memory.roles.contains({model_.prepared()->interface().id, direction, index})) {
    return InvalidArgument("the memory was not described for this role");
  }
  const std::optional<DeclaredShape> shape = MergeShapes(argument.shape(), memory.operand.shape());
  if (!shape) return InvalidArgument("it is ", argument, ", but the memory is ", memory.operand);
  if (direction == Direction::kInput && !IsFullyKnown(argument, *shape)) {
    return InvalidArgument("needs a fully known shape, got ", ShapeText(shape->dimensions));
  }
  return argument.WithDeclaredShape(*shape);
}

absl::Status ExecutionState::CheckStandInsInitialized() const {
  for (const auto& [direction, memory] : stand_ins_) {
    if (direction == Direction::kInput && !memory->initialized) {
      return GeneralFailure("an input's memory is not initialized");
    }
  }
  return absl::OkStatus();
}

void ExecutionState::MarkStandIns(bool initialized) {
  for (const auto& [direction, memory] : stand_ins_) {
    if (direction == Direction::kOutput) memory->initialized = initialized;
  }
}

absl::Status ExecutionState::Begin() {
  const std::scoped_lock lock(mutex_);
  NoticeEndOfFencedRun();
  if (phase_ == Phase::kRunning) return BadState("the execution is running");
  if (phase_ == Phase::kDone && !settings_.reusable) {
    return BadState("the execution has run, and is not reusable");
  }
  const size_t unset = std::find(is_set_.begin(), is_set_.end(), false) - is_set_.begin();
  if (unset < inputs_.size()) return InvalidArgument("input ", unset, " is not set");
  if (unset < is_set_.size())
    return InvalidArgument("output ", unset - inputs_.size(), " is not set");
  phase_before_ = std::exchange(phase_, Phase::kRunning);
  fenced_ = nullptr;
  result_.reset();
  settings_.options.deadline = DeadlineFor(settings_.timeout);
  return absl::OkStatus();
}

// Nothing that this and Start read can change while the execution is running.
absl::StatusOr<ExecutionResult> ExecutionState::Compute() {
  NNHAL_RETURN_IF_ERROR(CheckStandInsInitialized());
  try {
    if (settings_.reusable && !reusable_) {
      NNHAL_ASSIGN_OR_RETURN(reusable_, Execution::CreateOn(model_, inputs_, outputs_));
    }
    absl::StatusOr<ExecutionResult> result =
        reusable_ ? reusable_->Run(settings_.options)
                  : model_.RunOn(inputs_, outputs_, settings_.options);
    if (!absl::IsInvalidArgument(result.status())) return result;
    // The fault is either the request's, which binding it alone shows, or the run's.
    NNHAL_RETURN_IF_ERROR(Execution::CreateOn(model_, inputs_, outputs_).status());
    return OutcomeOfRun(result.status());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }
}

absl::Status ExecutionState::Run() {
  absl::StatusOr<ExecutionResult> result = Compute();
  MarkStandIns(result.ok() && result->outputs_sufficient());
  const std::scoped_lock lock(mutex_);
  phase_ = Phase::kDone;
  NNHAL_ASSIGN_OR_RETURN(result_, std::move(result));
  if (result_->outputs_sufficient()) return absl::OkStatus();
  return MakeStatus(ErrorStatus::kOutputInsufficientSize, "an output's buffer is too small");
}

absl::StatusOr<std::shared_ptr<FencedRun>> ExecutionState::Start(FenceOptions fences) {
  absl::StatusOr<std::shared_ptr<FencedRun>> run = [&]() -> decltype(run) {
    NNHAL_RETURN_IF_ERROR(CheckStandInsInitialized());
    return model_.Start(inputs_, outputs_, std::move(fences), settings_.options);
  }();
  if (!run.ok()) {
    Abandon();
    return run;
  }
  MarkStandIns(true);  // Already, so that the next run of a chain can start.
  const std::scoped_lock lock(mutex_);
  return fenced_ = *run;
}

void ExecutionState::Abandon() {
  const std::scoped_lock lock(mutex_);
  phase_ = phase_before_;
}

// The caller holds the lock.
void ExecutionState::NoticeEndOfFencedRun() {
  if (phase_ != Phase::kRunning || fenced_ == nullptr) return;
  const std::optional<absl::Status> outcome = fenced_->Poll();
  if (!outcome) return;
  phase_ = Phase::kDone;
  if (!outcome->ok()) return MarkStandIns(false);
  result_.emplace();
  for (const OutputBuffer& output : outputs_) result_->output_shapes.push_back({output.dimensions});
}

absl::StatusOr<OutputShape> ExecutionState::ShapeOf(int32_t output) {
  const std::scoped_lock lock(mutex_);
  NoticeEndOfFencedRun();
  if (!result_) return BadState("the execution has not run to its end");
  NNHAL_RETURN_IF_ERROR(CheckIndex("output", output, outputs_.size()));
  return result_->output_shapes[output];
}

absl::StatusOr<std::optional<FencedTiming>> ExecutionState::timing() {
  const std::scoped_lock lock(mutex_);
  NoticeEndOfFencedRun();
  if (!result_ || !result_->outputs_sufficient() || !settings_.options.measure_timing) {
    return BadState("the execution has not succeeded with timing on");
  }
  if (fenced_ != nullptr) return fenced_->GetInfo();
  if (!result_->timing) return std::nullopt;
  return FencedTiming{*result_->timing, *result_->timing};  // There was nothing to wait for.
}

}  // namespace nnhal::nnapi
