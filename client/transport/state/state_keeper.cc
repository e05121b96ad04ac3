#include "client/transport/state/state_keeper.h"

#include <algorithm>
#include <span>
#include <utility>

#include "client/transport/room.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

// The indexes below `count` that no link has.
std::vector<size_t> Unlinked(size_t count, std::span<const StateLink> links,
                             int32_t StateLink::* end) {
  std::vector<bool> is_linked(count);
  for (const StateLink& link : links) {
    if (link.*end != StateLink::kNoOutput) is_linked[link.*end] = true;
  }
  std::vector<size_t> indexes;
  for (size_t i = 0; i < count; ++i) {
    if (!is_linked[i]) indexes.push_back(i);
  }
  return indexes;
}

// `indexes` ascend.
template <typename List>
void KeepOnly(List& list, std::span<const size_t> indexes) {
  for (size_t i = 0; i < indexes.size(); ++i) {
    if (i != indexes[i]) list[i] = std::move(list[indexes[i]]);
  }
  list.resize(indexes.size());
}

}  // namespace

absl::StatusOr<std::shared_ptr<StateKeeper>> StateKeeper::Create(
    std::shared_ptr<StateStore> store, std::shared_ptr<const PreparedModel> model,
    std::shared_ptr<Device> device, std::vector<StateLink> links) {
  auto member = std::make_shared<const StateStore::Member>(
      StateStore::Member{model, std::move(device), std::move(links)});
  NNHAL_ASSIGN_OR_RETURN(auto lock, store->Lock());
  NNHAL_ASSIGN_OR_RETURN(std::vector<size_t> variables, store->Add(member));
  lock.unlock();
  return std::shared_ptr<StateKeeper>(
      new StateKeeper(std::move(store), std::move(model), std::move(member), std::move(variables)));
}

StateKeeper::StateKeeper(std::shared_ptr<StateStore> store,
                         std::shared_ptr<const PreparedModel> model,
                         std::shared_ptr<const StateStore::Member> member,
                         std::vector<size_t> variables)
    : store_(std::move(store)),
      model_(std::move(model)),
      member_(std::move(member)),
      variables_(std::move(variables)),
      callers_inputs_(Unlinked(model_->interface().inputs.size(), links(), &StateLink::input)),
      callers_outputs_(Unlinked(model_->interface().outputs.size(), links(), &StateLink::output)) {}

const InterfaceOperand& StateKeeper::InputOf(size_t index) const {
  return model_->interface().inputs[links()[index].input];
}

const InterfaceOperand& StateKeeper::OutputOf(size_t index) const {
  return model_->interface().outputs[links()[index].output];
}

absl::Status StateKeeper::CheckUsable(size_t index, bool needs_value) const {
  absl::Status status = store_->CheckUsable(variables_[index], needs_value);
  if (status.ok()) return status;
  return {status.code(), Text(StateLabel(index, links()[index]), " ", status.message())};
}

absl::Status StateKeeper::CheckShape(size_t index, const Dimensions& shape) const {
  if (Satisfies(shape, InputOf(index).shape())) return absl::OkStatus();
  return InvalidArgument(StateLabel(index, links()[index]), " got the shape ", ShapeText(shape),
                         ", but its input is ", InputOf(index));
}

ModelInterface StateKeeper::CallersInterface() const {
  ModelInterface interface = model_->interface();
  KeepOnly(interface.inputs, callers_inputs_);
  KeepOnly(interface.outputs, callers_outputs_);
  return interface;
}

absl::StatusOr<ExecutionResult> StateKeeper::Run(const ValidatedRequest& request,
                                                 ExecuteOptions options) {
  const Patience patience(options);
  NNHAL_ASSIGN_OR_RETURN(const auto lock, store_->Lock());
  // What can be refused here costs no state.
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  for (size_t i = 0; i < variables_.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckUsable(i, links()[i].is_read));
  }
  NNHAL_RETURN_IF_ERROR(Patience::Check());
  if (store_->pool().is_abandoned()) NNHAL_RETURN_IF_ERROR(store_->MakeRoom({}));
  if (burst_ == nullptr) burst_ = model_->CreateBurst();

  // With spills, a result without values means that nothing has run.
  const bool may_spill = std::exchange(options.spill_outputs, true);
  const bool repeats = std::exchange(last_request_, request.id()) == request.id();
  if (!repeats) whole_.reset();
  for (size_t attempt = 0; attempt < variables_.size() + kSpareAttempts; ++attempt) {
    absl::StatusOr<ExecutionResult> result = RunOnce(request, may_spill, options);
    if (patience.gave_up()) store_->AbandonPool();
    if (!repeats) whole_.reset();  // It holds the caller's memory.
    NNHAL_RETURN_IF_ERROR(result.status());
    if (result->has_values() || !CallersOutputsFit(*result)) {
      return CallersPart(*std::move(result), may_spill);
    }
  }
  return OutputsKeepGrowing();
}

absl::StatusOr<ExecutionResult> StateKeeper::RunOnce(const ValidatedRequest& request,
                                                     bool may_spill,
                                                     const ExecuteOptions& options) {
  if (!whole_ || whole_version_ != store_->version()) {
    NNHAL_ASSIGN_OR_RETURN(whole_, WithState(*request));
    whole_version_ = store_->version();
  }
  absl::StatusOr<ExecutionResult> result = burst_->Execute(*whole_, options);
  if (!result.ok()) {
    Lose(result.status());
  } else if (!result->has_values()) {
    NNHAL_RETURN_IF_ERROR(MakeRoom(*result));
  } else if (!may_spill && !CallersOutputsFit(*result)) {
    Lose(MakeStatus(ErrorStatus::kOutputInsufficientSize, "an output's buffer is too small"));
  } else if (absl::Status advanced = Advance(*result); !advanced.ok()) {
    Lose(advanced);
    return advanced;
  }
  return result;
}

absl::StatusOr<ValidatedRequest> StateKeeper::WithState(const Request& request) const {
  Request whole = {.pools = request.pools};
  whole.inputs.resize(model_->interface().inputs.size());
  whole.outputs.resize(model_->interface().outputs.size());
  for (size_t i = 0; i < callers_inputs_.size(); ++i)
    whole.inputs[callers_inputs_[i]] = request.inputs[i];
  for (size_t i = 0; i < callers_outputs_.size(); ++i)
    whole.outputs[callers_outputs_[i]] = request.outputs[i];

  const StatePool& pool = store_->pool();
  int32_t own_pool = -1;
  for (size_t i = 0; i < variables_.size(); ++i) {
    const size_t slot = variables_[i];
    const StateStore::Variable& variable = store_->variable(slot);
    NNHAL_RETURN_IF_ERROR(CheckShape(i, variable.shape));
    RequestArgument& input = whole.inputs[links()[i].input];
    input.dimensions = variable.shape;
    input.is_exact = InputOf(i).is_tensor() && NeedsToBeExact(variable.shape);
    if (variable.buffer != nullptr) {
      input.location = {static_cast<int32_t>(whole.pools.size())};
      whole.pools.emplace_back(variable.buffer);
      if (Writes(i)) whole.outputs[links()[i].output].location = input.location;
      continue;
    }
    if (own_pool < 0) {
      own_pool = static_cast<int32_t>(whole.pools.size());
      whole.pools.emplace_back(pool.memory());
    }
    input.location = {own_pool, pool.offset(slot), std::ssize(pool.value(slot))};
    if (!Writes(i)) continue;
    whole.outputs[links()[i].output].location = {
        own_pool, pool.next_offset(slot),
        IsFullyKnown(OutputOf(i)) ? OutputOf(i).byte_size() : pool.room(slot)};
  }
  return ValidateRequest(std::move(whole), model_->interface());
}

absl::Status StateKeeper::MakeRoom(const ExecutionResult& result) {
  std::vector<std::pair<size_t, int64_t>> rooms;
  for (size_t i = 0; i < variables_.size(); ++i) {
    const size_t slot = variables_[i];
    if (!Writes(i) || store_->variable(slot).buffer != nullptr) continue;
    const auto& [shape, is_sufficient] = result.output_shapes[links()[i].output];
    if (is_sufficient) continue;
    rooms.emplace_back(slot, RoomFor(OutputOf(i), shape, store_->pool().room(slot)));
  }
  return store_->MakeRoom(rooms);
}

absl::Status StateKeeper::Advance(const ExecutionResult& result) {
  absl::InlinedVector<StateStore::Change, 8> changes;
  int64_t copied = result.copied_state_bytes;
  for (size_t i = 0; i < variables_.size(); ++i) {
    if (!Writes(i)) continue;
    const int32_t output = links()[i].output;
    const Dimensions& shape = result.output_shapes[output].dimensions;
    NNHAL_RETURN_IF_ERROR(CheckShape(i, shape));
    changes.push_back({variables_[i], &shape});
    if (store_->variable(variables_[i]).buffer != nullptr) continue;
    changes.back().bytes = OutputBytes(result, *whole_, model_->interface(), output);
    copied += std::ssize(changes.back().bytes);
  }
  NNHAL_RETURN_IF_ERROR(store_->Advance(changes));
  copied_bytes_ += copied;
  return absl::OkStatus();
}

bool StateKeeper::CallersOutputsFit(const ExecutionResult& result) const {
  return std::ranges::all_of(callers_outputs_,
                             [&](size_t i) { return result.output_shapes[i].is_sufficient; });
}

ExecutionResult StateKeeper::CallersPart(ExecutionResult result, bool may_spill) const {
  if (!may_spill || CallersOutputsFit(result)) result.spills.clear();
  if (!result.spills.empty()) KeepOnly(result.spills, callers_outputs_);
  KeepOnly(result.output_shapes, callers_outputs_);
  return result;
}

// Even where the daemon has kept the old value, another step of a plan may not have.
void StateKeeper::Lose(const absl::Status& cause) {
  for (size_t i = 0; i < variables_.size(); ++i) {
    if (Writes(i) || absl::IsDataLoss(cause)) store_->Lose(variables_[i], cause);
  }
}

absl::Status StateKeeper::Reset() {
  NNHAL_ASSIGN_OR_RETURN(const auto lock, store_->Lock());
  return store_->Reset();
}

absl::Status StateKeeper::Set(const std::map<size_t, Array>& values) {
  std::vector<StateStore::Change> changes;
  changes.reserve(values.size());
  for (const auto& [index, value] : values) {
    changes.push_back({variables_[index], &value.info.dimensions, value.bytes});
  }
  NNHAL_ASSIGN_OR_RETURN(const auto lock, store_->Lock());
  return store_->Set(changes);
}

absl::StatusOr<std::vector<Array>> StateKeeper::Get() {
  NNHAL_ASSIGN_OR_RETURN(const auto lock, store_->Lock());
  std::vector<Array> values(variables_.size());
  for (size_t i = 0; i < values.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckUsable(i, /*needs_value=*/true));
    NNHAL_ASSIGN_OR_RETURN(values[i], store_->Get(variables_[i]), StateLabel(i, links()[i]));
  }
  return values;
}

}  // namespace nnhal
