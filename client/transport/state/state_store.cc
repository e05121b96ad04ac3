#include "client/transport/state/state_store.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "client/plan/roles.h"
#include "client/transport/scratch_pool.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

using Content = StateStore::Content;
using Variable = StateStore::Variable;

absl::Status Upload(const Dimensions& shape, std::span<const std::byte> bytes,
                    DriverBuffer& buffer) {
  if (bytes.empty()) return buffer.Clear(shape);
  NNHAL_ASSIGN_OR_RETURN(const auto memory, Memory::CreateShared(std::ssize(bytes)));
  std::copy_n(bytes.data(), bytes.size(), memory->data());
  return buffer.CopyFrom(*memory, shape);
}

// `value` has its shape.
absl::Status Download(const DriverBuffer& buffer, Array& value) {
  if (value.info.byte_size() == 0) return buffer.GetShape().status();
  NNHAL_ASSIGN_OR_RETURN(const auto memory, CreateScratchPool(value.info.byte_size()));
  NNHAL_RETURN_IF_ERROR(buffer.CopyTo(*memory));
  value.bytes.assign(memory->data(), memory->data() + memory->size());
  return absl::OkStatus();
}

// Spells out the zeros that no bytes stand for. They last as long as this.
class Zeros {
 public:
  std::span<const std::byte> Or(std::span<const std::byte> bytes, const Variable& variable,
                                const Dimensions& shape) {
    if (!bytes.empty()) return bytes;
    return zeros_.emplace_back(variable.encoding.element_size() * ElementCount(shape));
  }

 private:
  std::deque<std::vector<std::byte>> zeros_;
};

Content FirstContent(const Variable& variable) {
  return variable.uses[0].link().has_initial ? Content::kInitial : Content::kUnset;
}

// A buffer has every size that one of its roles fixes, which the values so far may not have.
bool CanHold(const OperandInfo& buffer, const Variable& variable) {
  return Satisfies(variable.uses[0].link().initial.info.dimensions, buffer.shape()) &&
         (variable.content != Content::kChanged || Satisfies(variable.shape, buffer.shape()));
}

// One buffer for the roles of all its models that are alive. Null if their plans or their shapes do
// not allow that.
absl::StatusOr<std::shared_ptr<DriverBuffer>> AllocateFor(const Variable& variable) {
  Allocation allocation = {.is_state = true};
  std::vector<std::shared_ptr<Device>> devices;
  RoleSet roles;  // One model may have joined more than once.
  for (const StateStore::Use& use : variable.uses) {
    std::shared_ptr<const PreparedModel> model = use.member->model.lock();
    if (model == nullptr) continue;
    const StateLink& link = use.link();
    const auto model_index = static_cast<int32_t>(allocation.models.size());
    const auto is_new = [&](Direction direction, int32_t index) {
      return roles.emplace(model->interface().id, direction, index).second;
    };
    if (is_new(Direction::kInput, link.input)) {
      allocation.input_roles.push_back({model_index, link.input});
    }
    if (link.output != StateLink::kNoOutput && is_new(Direction::kOutput, link.output)) {
      if (!plan::CanKeepOnDevice(*model, link.input, link.output)) return nullptr;
      allocation.output_roles.push_back({model_index, link.output});
    }
    allocation.models.push_back(std::move(model));
    devices.push_back(use.member->device);
  }
  const bool is_plain = allocation.models.size() == 1 && allocation.output_roles.size() == 1;
  const absl::StatusOr<ValidatedAllocation> validated = ValidateAllocation(std::move(allocation));
  if (!is_plain && absl::IsInvalidArgument(validated.status())) return nullptr;  // Shapes differ.
  NNHAL_RETURN_IF_ERROR(validated.status());
  if (!is_plain && !CanHold(validated->operand(), variable)) return nullptr;
  absl::StatusOr<std::shared_ptr<DriverBuffer>> buffer =
      plan::AllocateForSteps(*validated, devices);
  if (!is_plain && absl::IsInvalidArgument(buffer.status())) return nullptr;  // Not on one device.
  return buffer;
}

absl::Status CheckCanShare(const Variable& variable, const StateLink& link,
                           const OperandInfo& input) {
  if (!SameEncoding(variable.encoding, input) ||
      !MergeShapes(variable.encoding.shape(), input.shape())) {
    return InvalidArgument("it is ", input, ", but the model that shares it has ",
                           variable.encoding);
  }
  const StateLink& first = variable.uses[0].link();
  if (!first.has_initial || !link.has_initial || first.initial.bytes == link.initial.bytes) {
    return absl::OkStatus();
  }
  return InvalidArgument("the model that shares it starts it with another value");
}

}  // namespace

std::string StateLabel(size_t index, const StateLink& link) {
  return link.name.empty() ? Text("state ", index) : Text("state ", index, " ", Quoted(link.name));
}

// Adds a member to a copy of the variables. A buffer's roles are fixed when it is allocated, so a
// shared variable on the device moves to a new one.
class StateStore::Addition {
 public:
  explicit Addition(StateStore& store) : store_(store), variables_(store.variables_) {
    for (size_t i = 0; i < variables_.size(); ++i) {
      const std::string& name = variables_[i].uses[0].link().shared_name;
      if (!name.empty()) shared_.emplace(name, i);
    }
  }

  // Gives the index of its variable.
  absl::StatusOr<size_t> Add(const Use& use, const ModelInterface& interface) {
    const StateLink& link = use.link();
    const OperandInfo& input = interface.inputs[link.input];
    const auto shared = shared_.extract(link.shared_name);
    const size_t index = shared ? shared.mapped() : variables_.size();
    if (shared) {
      NNHAL_RETURN_IF_ERROR(CheckCanShare(variables_[index], link, input));
    } else {
      variables_.push_back({.encoding = input});
    }
    Variable& variable = variables_[index];
    const bool brings_initial =
        !shared || (link.has_initial && !variable.uses[0].link().has_initial);
    variable.uses.insert(brings_initial ? variable.uses.begin() : variable.uses.end(), use);
    if (link.output != StateLink::kNoOutput && IsFullyKnown(interface.outputs[link.output])) {
      variable.least_room =
          std::max(variable.least_room, interface.outputs[link.output].byte_size());
    }

    const bool is_on_device =
        shared ? variable.buffer != nullptr : store_.place_ == StatePlace::kDevice;
    if (is_on_device) {
      NNHAL_ASSIGN_OR_RETURN(variable.buffer, AllocateFor(variable));
    }
    if (variable.content != Content::kChanged) {
      const Array& initial = variable.uses[0].link().initial;
      if (variable.content != Content::kLost) variable.content = FirstContent(variable);
      variable.shape = initial.info.dimensions;
      NNHAL_RETURN_IF_ERROR(Put(index, initial.bytes));
    } else if (is_on_device) {
      NNHAL_ASSIGN_OR_RETURN(Array value, store_.Get(index));
      NNHAL_RETURN_IF_ERROR(Put(index, value.bytes));
      if (variable.buffer == nullptr) downloaded_.push_back(std::move(value.bytes));
    }
    return index;
  }

  absl::Status Commit() && {
    Entries entries = store_.PoolEntries(variables_);
    for (const auto& [index, bytes] : for_pool_) entries[index].value = bytes;
    NNHAL_RETURN_IF_ERROR(store_.StoreInPool(variables_, entries));
    store_.variables_ = std::move(variables_);
    ++store_.version_;
    return absl::OkStatus();
  }

 private:
  // Bytes for the pool must last until Commit.
  absl::Status Put(size_t index, std::span<const std::byte> bytes) {
    const Variable& variable = variables_[index];
    if (variable.buffer != nullptr) return Upload(variable.shape, bytes, *variable.buffer);
    for_pool_.emplace_back(index, zeros_.Or(bytes, variable, variable.shape));
    return absl::OkStatus();
  }

  StateStore& store_;
  std::vector<Variable> variables_;
  std::map<std::string, size_t> shared_;  // Those that no link has taken yet.
  std::vector<std::pair<size_t, std::span<const std::byte>>> for_pool_;
  std::vector<std::vector<std::byte>> downloaded_;
  Zeros zeros_;
};

absl::StatusOr<std::vector<size_t>> StateStore::Add(const std::shared_ptr<const Member>& member) {
  const std::shared_ptr<const PreparedModel> model = member->model.lock();
  Addition addition(*this);
  std::vector<size_t> indexes(member->links.size());
  for (size_t i = 0; i < indexes.size(); ++i) {
    NNHAL_ASSIGN_OR_RETURN(indexes[i], addition.Add({member, i}, model->interface()),
                           StateLabel(i, member->links[i]));
  }
  NNHAL_RETURN_IF_ERROR(std::move(addition).Commit());
  return indexes;
}

// Those that leave the pool as it is.
StateStore::Entries StateStore::PoolEntries(std::span<const Variable> variables) const {
  Entries entries(variables.size());
  for (size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].buffer != nullptr) continue;
    entries[i].room = variables[i].least_room;
    if (i < pool_.size()) entries[i].value = pool_.value(i);
  }
  return entries;
}

absl::Status StateStore::StoreInPool(std::span<const Variable> variables, const Entries& entries) {
  const auto is_on_device = [](const Variable& variable) { return variable.buffer != nullptr; };
  if (std::ranges::all_of(variables, is_on_device)) return absl::OkStatus();
  const std::shared_ptr<Memory> before = pool_.memory();
  NNHAL_RETURN_IF_ERROR(pool_.Store(entries));
  if (pool_.memory() != before) ++version_;
  return absl::OkStatus();
}

absl::Status StateStore::CheckUsable(size_t index, bool needs_value) const {
  const Content content = variables_[index].content;
  if (content == Content::kLost) {
    return absl::DataLossError(Text("must be reset, since a call has failed: ", loss_));
  }
  if (content != Content::kUnset || !needs_value) return absl::OkStatus();
  return InvalidArgument("has no value yet: run the signature that writes it first, or set it");
}

absl::StatusOr<Array> StateStore::Get(size_t index) const {
  const Variable& variable = variables_[index];
  Array value = {variable.encoding.WithExactShape(variable.shape)};
  if (variable.buffer != nullptr) {
    NNHAL_RETURN_IF_ERROR(Download(*variable.buffer, value));
  } else {
    value.bytes.assign(pool_.value(index).begin(), pool_.value(index).end());
  }
  return value;
}

absl::Status StateStore::Set(std::span<const Change> changes) {
  Zeros zeros;
  std::vector<Change> spelled(changes.begin(), changes.end());
  for (auto& [index, shape, bytes] : spelled) {
    if (variables_[index].buffer == nullptr) bytes = zeros.Or(bytes, variables_[index], *shape);
  }
  NNHAL_RETURN_IF_ERROR(Advance(spelled));
  for (const auto& [index, shape, bytes] : changes) {
    const Variable& variable = variables_[index];
    if (variable.buffer == nullptr) continue;
    if (const absl::Status uploaded = Upload(*shape, bytes, *variable.buffer); !uploaded.ok()) {
      for (const Change& change : changes) Lose(change.variable, uploaded);
      return WithContext(uploaded, StateLabel(variable.uses[0].index, variable.uses[0].link()));
    }
  }
  return absl::OkStatus();
}

absl::Status StateStore::Reset() {
  std::vector<Change> changes;
  for (const Variable& variable : variables_) {
    const Array& initial = variable.uses[0].link().initial;
    changes.push_back({changes.size(), &initial.info.dimensions, initial.bytes});
  }
  NNHAL_RETURN_IF_ERROR(Set(changes));
  for (Variable& variable : variables_) variable.content = FirstContent(variable);
  return absl::OkStatus();
}

absl::Status StateStore::Advance(std::span<const Change> changes) {
  const auto is_in_pool = [&](const Change& change) {
    return variables_[change.variable].buffer == nullptr;
  };
  if (std::ranges::any_of(changes, is_in_pool)) {
    Entries entries = PoolEntries(variables_);
    for (const Change& change : changes) {
      if (is_in_pool(change)) entries[change.variable].value = change.bytes;
    }
    NNHAL_RETURN_IF_ERROR(StoreInPool(variables_, entries));
  }
  for (const auto& [index, shape, bytes] : changes) {
    variables_[index].content = Content::kChanged;
    if (variables_[index].shape == *shape) continue;
    variables_[index].shape = *shape;
    ++version_;
  }
  return absl::OkStatus();
}

absl::Status StateStore::MakeRoom(std::span<const std::pair<size_t, int64_t>> rooms) {
  Entries entries = PoolEntries(variables_);
  for (const auto& [index, room] : rooms) entries[index].room = std::max(entries[index].room, room);
  return StoreInPool(variables_, entries);
}

void StateStore::Lose(size_t index, const absl::Status& cause) {
  if (variables_[index].buffer == nullptr) return;
  variables_[index].content = Content::kLost;
  loss_ = absl::IsDataLoss(cause) ? "the daemon no longer had it" : std::string(cause.message());
}

}  // namespace nnhal
