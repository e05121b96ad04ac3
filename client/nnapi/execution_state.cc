#include "client/nnapi/execution_state.h"

#include <algorithm>
#include <utility>

namespace nnhal::nnapi {
namespace {

const char* NameOf(Direction direction) {
  return direction == Direction::kInput ? "input" : "output";
}

// The operand with what `type` adds to its shape.
absl::StatusOr<OperandInfo> Refine(const OperandInfo& operand,
                                   const ANeuralNetworksOperandType* type) {
  if (type == nullptr) return operand;
  NNHAL_ASSIGN_OR_RETURN(OperandInfo given, ToOperandInfo(*type));
  given.extra_params = operand.extra_params;
  if (!SameEncoding(given, operand) || !Satisfies(given.dimensions, operand.dimensions)) {
    return InvalidArgument("is ", operand, " in the model, got ", given);
  }
  NNHAL_RETURN_IF_ERROR(ValidateOperandInfo(given));
  return given;
}

// How many of a buffer's bytes are the argument's. The rest is padding.
absl::StatusOr<size_t> DataLength(const OperandInfo& info, Direction direction, size_t length,
                                  bool allows_padding) {
  if (!IsFullyKnown(info.type, info.dimensions)) {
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
  return direction == Direction::kInput ? model_.inputs() : model_.outputs();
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
  NNHAL_RETURN_IF_ERROR(CheckIndex(NameOf(direction), index, Operands(direction).size()));
  return Operands(direction)[index].type;
}

absl::Status ExecutionState::SetArgument(Direction direction, int32_t index,
                                         const ANeuralNetworksOperandType* type,
                                         ANeuralNetworksMemory::Region region) {
  const std::scoped_lock lock(mutex_);
  NNHAL_RETURN_IF_ERROR(CheckPreparing());
  NNHAL_RETURN_IF_ERROR(TypeOf(direction, index).status());
  const size_t position = index + (direction == Direction::kInput ? 0 : inputs_.size());
  if (is_set_[position]) return BadState(Text(NameOf(direction), " ", index, " is set already"));
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, Refine(Operands(direction)[index], type),
                         NameOf(direction), " ", index);
  if (region.bytes.data() != nullptr) {
    NNHAL_ASSIGN_OR_RETURN(
        const size_t length,
        DataLength(info, direction, region.bytes.size(), settings_.allows_padding),
        NameOf(direction), " ", index);
    region.bytes = region.bytes.first(length);
  }
  if (direction == Direction::kInput) {
    inputs_[index] = {region.bytes, std::move(info.dimensions), std::move(region.shared)};
  } else {
    outputs_[index] = {region.bytes, std::move(info.dimensions), std::move(region.shared)};
  }
  mappings_.push_back(std::move(region.owner));
  is_set_[position] = true;
  return absl::OkStatus();
}

absl::Status ExecutionState::Begin() {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::kRunning) return BadState("the execution is running");
  if (phase_ == Phase::kDone && !settings_.reusable) {
    return BadState("the execution has run, and is not reusable");
  }
  const size_t unset = std::find(is_set_.begin(), is_set_.end(), false) - is_set_.begin();
  if (unset < inputs_.size()) return InvalidArgument("input ", unset, " is not set");
  if (unset < is_set_.size())
    return InvalidArgument("output ", unset - inputs_.size(), " is not set");
  phase_ = Phase::kRunning;
  result_.reset();
  settings_.options.deadline = DeadlineFor(settings_.timeout);
  return absl::OkStatus();
}

absl::Status ExecutionState::Run() {
  // Nothing that it reads can change while the execution is running.
  absl::StatusOr<ExecutionResult> result = model_.RunOn(inputs_, outputs_, settings_.options);
  const std::scoped_lock lock(mutex_);
  phase_ = Phase::kDone;
  NNHAL_ASSIGN_OR_RETURN(result_, std::move(result));
  if (result_->outputs_sufficient()) return absl::OkStatus();
  return MakeStatus(ErrorStatus::kOutputInsufficientSize, "an output's buffer is too small");
}

void ExecutionState::Abandon() {
  const std::scoped_lock lock(mutex_);
  phase_ = Phase::kDone;
}

absl::StatusOr<OutputShape> ExecutionState::ShapeOf(int32_t output) const {
  const std::scoped_lock lock(mutex_);
  if (!result_) return BadState("the execution has not run to its end");
  NNHAL_RETURN_IF_ERROR(CheckIndex("output", output, outputs_.size()));
  return result_->output_shapes[output];
}

absl::StatusOr<std::optional<Timing>> ExecutionState::timing() const {
  const std::scoped_lock lock(mutex_);
  if (!result_ || !result_->outputs_sufficient() || !settings_.options.measure_timing) {
    return BadState("the execution has not succeeded with timing on");
  }
  return result_->timing;
}

}  // namespace nnhal::nnapi
