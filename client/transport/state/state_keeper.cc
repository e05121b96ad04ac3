#include "client/transport/state/state_keeper.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "client/transport/room.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

// The indexes below `count` that no link has.
std::vector<size_t> Unlinked(size_t count, std::span<const StateLink> links,
                             int32_t StateLink::* end) {
  std::vector<bool> is_linked(count);
  for (const StateLink& link : links) is_linked[link.*end] = true;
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

absl::Status Upload(const Array& value, DriverBuffer& buffer) {
  if (value.bytes.empty()) return buffer.Clear(value.info.dimensions);
  NNHAL_ASSIGN_OR_RETURN(const auto memory, Memory::CreateShared(std::ssize(value.bytes)));
  std::copy_n(value.bytes.data(), value.bytes.size(), memory->data());
  return buffer.CopyFrom(*memory, value.info.dimensions);
}

// `value` has its shape.
absl::Status Download(const DriverBuffer& buffer, Array& value) {
  if (value.info.byte_size() == 0) return buffer.GetShape().status();
  NNHAL_ASSIGN_OR_RETURN(const auto memory, Memory::CreateShared(value.info.byte_size()));
  NNHAL_RETURN_IF_ERROR(buffer.CopyTo(*memory));
  value.bytes.assign(memory->data(), memory->data() + memory->size());
  return absl::OkStatus();
}

}  // namespace

std::string StateLabel(size_t index, const StateLink& link) {
  return link.name.empty() ? Text("state ", index) : Text("state ", index, " ", Quoted(link.name));
}

StateKeeper::StateKeeper(std::shared_ptr<const PreparedModel> model, std::vector<StateLink> links,
                         std::span<const std::shared_ptr<DriverBuffer>> buffers)
    : model_(std::move(model)),
      links_(std::move(links)),
      callers_inputs_(Unlinked(model_->interface().inputs.size(), links_, &StateLink::input)),
      callers_outputs_(Unlinked(model_->interface().outputs.size(), links_, &StateLink::output)) {
  for (const auto& buffer : buffers) {
    variables_.push_back({.buffer = buffer, .slot = buffer == nullptr ? slot_count_++ : 0});
  }
}

const InterfaceOperand& StateKeeper::InputOf(size_t index) const {
  return model_->interface().inputs[links_[index].input];
}

const InterfaceOperand& StateKeeper::OutputOf(size_t index) const {
  return model_->interface().outputs[links_[index].output];
}

ModelInterface StateKeeper::CallersInterface() const {
  ModelInterface interface = model_->interface();
  KeepOnly(interface.inputs, callers_inputs_);
  KeepOnly(interface.outputs, callers_outputs_);
  return interface;
}

// Those that leave the pool as it is.
std::vector<StatePool::Entry> StateKeeper::PoolEntries() const {
  std::vector<StatePool::Entry> entries(slot_count_);
  for (size_t slot = 0; slot < slot_count_ && pool_.memory() != nullptr; ++slot) {
    entries[slot].value = pool_.value(slot);
  }
  return entries;
}

absl::Status StateKeeper::StoreInPool(std::span<const StatePool::Entry> entries) {
  const std::shared_ptr<Memory> before = pool_.memory();
  NNHAL_RETURN_IF_ERROR(pool_.Store(entries));
  if (pool_.memory() != before) whole_.reset();
  return absl::OkStatus();
}

absl::StatusOr<ExecutionResult> StateKeeper::Run(const ValidatedRequest& request,
                                                 ExecuteOptions options) {
  const std::scoped_lock lock(mutex_);
  // What can be refused here costs no state.
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  NNHAL_RETURN_IF_ERROR(CheckNotLost());
  NNHAL_RETURN_IF_ERROR(CheckStillWanted(options));
  if (pool_.is_abandoned()) NNHAL_RETURN_IF_ERROR(StoreInPool(PoolEntries()));
  if (burst_ == nullptr) burst_ = model_->CreateBurst();

  // With spills, a result without values means that nothing has run.
  const bool may_spill = std::exchange(options.spill_outputs, true);
  const bool repeats = std::exchange(last_request_, request.id()) == request.id();
  if (!repeats) whole_.reset();
  for (size_t attempt = 0; attempt < links_.size() + kSpareAttempts; ++attempt) {
    absl::StatusOr<ExecutionResult> result = RunOnce(request, may_spill, options);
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
  if (!whole_) {
    NNHAL_ASSIGN_OR_RETURN(whole_, WithState(*request));
  }
  absl::StatusOr<ExecutionResult> result = burst_->Execute(*whole_, options);
  if (!result.ok()) {
    if (absl::IsCancelled(result.status())) pool_.Abandon();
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

  const auto own_pool = static_cast<int32_t>(whole.pools.size());
  if (slot_count_ > 0) whole.pools.emplace_back(pool_.memory());
  for (size_t i = 0; i < variables_.size(); ++i) {
    const auto& [buffer, slot, shape, is_lost] = variables_[i];
    RequestArgument& input = whole.inputs[links_[i].input];
    RequestArgument& output = whole.outputs[links_[i].output];
    input.dimensions = shape;
    input.is_exact = InputOf(i).is_tensor() && NeedsToBeExact(shape);
    if (buffer != nullptr) {
      input.location = output.location = {static_cast<int32_t>(whole.pools.size())};
      whole.pools.emplace_back(buffer);
    } else {
      input.location = {own_pool, pool_.offset(slot), std::ssize(pool_.value(slot))};
      output.location = {own_pool, pool_.next_offset(slot),
                         IsFullyKnown(OutputOf(i)) ? OutputOf(i).byte_size() : pool_.room(slot)};
    }
  }
  return ValidateRequest(std::move(whole), model_->interface());
}

absl::Status StateKeeper::MakeRoom(const ExecutionResult& result) {
  std::vector<StatePool::Entry> entries = PoolEntries();
  for (size_t i = 0; i < variables_.size(); ++i) {
    const auto& [shape, is_sufficient] = result.output_shapes[links_[i].output];
    if (is_sufficient || variables_[i].buffer != nullptr) continue;
    const size_t slot = variables_[i].slot;
    entries[slot].room = RoomFor(OutputOf(i), shape, pool_.room(slot));
  }
  return StoreInPool(entries);
}

absl::Status StateKeeper::Advance(const ExecutionResult& result) {
  absl::InlinedVector<StatePool::Entry, 8> entries;
  int64_t copied = result.copied_state_bytes;
  for (size_t i = 0; i < variables_.size(); ++i) {
    const Dimensions& shape = result.output_shapes[links_[i].output].dimensions;
    if (!Satisfies(shape, InputOf(i).shape())) {
      return InvalidArgument(StateLabel(i, links_[i]), " got the shape ", ShapeText(shape),
                             ", but its input is ", InputOf(i));
    }
    if (variables_[i].buffer != nullptr) continue;
    entries.push_back({OutputBytes(result, *whole_, model_->interface(), links_[i].output)});
    copied += std::ssize(entries.back().value);
  }
  NNHAL_RETURN_IF_ERROR(StoreInPool(entries));
  for (size_t i = 0; i < variables_.size(); ++i) {
    const Dimensions& shape = result.output_shapes[links_[i].output].dimensions;
    if (shape == variables_[i].shape) continue;
    variables_[i].shape = shape;
    whole_.reset();
  }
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
  for (Variable& variable : variables_) variable.is_lost = variable.buffer != nullptr;
  loss_ = absl::IsDataLoss(cause) ? "the daemon no longer had it" : std::string(cause.message());
}

absl::Status StateKeeper::CheckNotLost() const {
  const auto lost = std::ranges::find_if(variables_, &Variable::is_lost);
  if (lost == variables_.end()) return absl::OkStatus();
  const size_t index = lost - variables_.begin();
  return absl::DataLossError(
      Text(StateLabel(index, links_[index]), " must be reset, since a call has failed: ", loss_));
}

absl::Status StateKeeper::Reset() {
  std::vector<const Array*> values;
  values.reserve(links_.size());
  for (const StateLink& link : links_) values.push_back(&link.initial);
  return Set(values);
}

absl::Status StateKeeper::Set(std::span<const Array* const> values) {
  const std::scoped_lock lock(mutex_);
  whole_.reset();
  std::vector<StatePool::Entry> entries = PoolEntries();
  std::deque<std::vector<std::byte>> zeros;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr || variables_[i].buffer != nullptr) continue;
    const int64_t size = InputOf(i).element_size() * values[i]->info.element_count();
    entries[variables_[i].slot] = {
        values[i]->bytes.empty() ? zeros.emplace_back(size) : values[i]->bytes,
        IsFullyKnown(OutputOf(i)) ? OutputOf(i).byte_size() : 0};
  }
  NNHAL_RETURN_IF_ERROR(StoreInPool(entries));
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != nullptr) variables_[i].shape = values[i]->info.dimensions;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr || variables_[i].buffer == nullptr) continue;
    if (const absl::Status uploaded = Upload(*values[i], *variables_[i].buffer); !uploaded.ok()) {
      Lose(uploaded);
      return WithContext(uploaded, StateLabel(i, links_[i]));
    }
    variables_[i].is_lost = false;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Array>> StateKeeper::Get() {
  const std::scoped_lock lock(mutex_);
  NNHAL_RETURN_IF_ERROR(CheckNotLost());
  std::vector<Array> values;
  values.reserve(variables_.size());
  for (size_t i = 0; i < variables_.size(); ++i) {
    const auto& [buffer, slot, shape, is_lost] = variables_[i];
    Array& value = values.emplace_back(Array{InputOf(i).WithExactShape(shape)});
    if (buffer != nullptr) {
      NNHAL_RETURN_IF_ERROR(Download(*buffer, value), StateLabel(i, links_[i]));
    } else {
      value.bytes.assign(pool_.value(slot).begin(), pool_.value(slot).end());
    }
  }
  return values;
}

}  // namespace nnhal
