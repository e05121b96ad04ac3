#include "hal/operations/specialized/recurrence.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "hal/limits.h"

namespace nnhal {
namespace {

std::string Prefixed(CellDirection direction, std::string_view name) {
  constexpr const char* kPrefixes[] = {"", "fw_", "bw_"};
  return std::string(kPrefixes[static_cast<int>(direction)]).append(name);
}

// A port does not own its name, so one that is put together must be kept for ever.
std::string_view Keep(std::string name) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return *names->insert(std::move(name)).first;
}

Slot InputSlot(const Resolver& resolver, std::string_view name) {
  Slot slot = 0;
  for (const Argument& input : resolver.inputs()) {
    if (input.port->name == name) return input.omitted ? kAbsent : slot;
    if (!input.port->is_parameter) ++slot;
  }
  return kAbsent;
}

Slot OutputSlot(const Resolver& resolver, std::string_view name) {
  for (Slot slot = 0; slot < std::ssize(resolver.outputs()); ++slot) {
    if (resolver.outputs()[slot].port->name == name) return slot;
  }
  return kAbsent;
}

// The shape of the input, with rows of another size.
Dimensions SequenceShape(const Resolver& resolver, int64_t row_size) {
  Dimensions shape = resolver.Shape("input");
  shape.back() = row_size;
  return shape;
}

absl::StatusOr<Sequence> ReadSequence(const Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  if (input.size() == 2) return Sequence{.batches = input[0]};
  NNHAL_ASSIGN_OR_RETURN(const bool time_major, resolver.IntIn("time_major", 0, 1));
  return Sequence{input[time_major ? 0 : 1], input[time_major ? 1 : 0], time_major};
}

}  // namespace

void AppendPorts(std::vector<Port>& list, const std::vector<Port>& ports, CellDirection direction) {
  for (Port port : ports) {
    if (direction != CellDirection::kOnly) port.name = Keep(Prefixed(direction, port.name));
    list.push_back(port);
  }
}

std::vector<Signature> BidirectionalSignatures(const std::vector<Port>& inputs,
                                               const std::vector<Port>& final_states) {
  std::vector<Port> states;
  AppendPorts(states, final_states, CellDirection::kForward);
  AppendPorts(states, final_states, CellDirection::kBackward);
  states[0] = states[0].Optional();
  std::vector<Signature> signatures = {
      {inputs, {Data("fw_output").Rank(3), Data("bw_output").Rank(3)}},
      {inputs, {Data("output").Rank(3)}}};
  for (Signature& signature : signatures) AppendPorts(signature.outputs, states);
  return signatures;
}

std::vector<CellResolver> CellResolver::AllOf(Resolver& resolver) {
  if (!resolver.Has("merge_outputs")) return {{resolver, CellDirection::kOnly}};
  return {{resolver, CellDirection::kForward}, {resolver, CellDirection::kBackward}};
}

std::string CellResolver::FullName(std::string_view name) const {
  return Prefixed(direction_, name);
}

Slot CellResolver::Take(std::string_view name, const Dimensions& shape) {
  status_.Update(resolver_.ExpectShape(FullName(name), shape));
  return InputSlot(resolver_, FullName(name));
}

Slot CellResolver::TakeIf(bool wanted, std::string_view rule, std::string_view name,
                          const Dimensions& shape) {
  if (Has(name) != wanted) {
    status_.Update(InvalidArgument(FullName(name), wanted ? " is missing" : " must be omitted",
                                   ": it goes with ", rule));
  }
  return Take(name, shape);
}

absl::StatusOr<Pass> CellResolver::ResolvePass(int64_t units, int64_t output_size,
                                               bool cross_linked) {
  Pass pass = {.backward = direction_ == CellDirection::kBackward,
               .units = units,
               .output_size = output_size};
  NNHAL_ASSIGN_OR_RETURN(pass.sequence, ReadSequence(resolver_));
  NNHAL_ASSIGN_OR_RETURN(pass.activation, ReadCellActivation(resolver_));
  NNHAL_RETURN_IF_ERROR(ResolveInputs(pass, cross_linked));
  if (units == 0 || output_size == 0) {
    return InvalidArgument("a cell needs units and outputs, got ", units, " and ", output_size);
  }
  if (const int64_t widest = std::max({pass.input_size, pass.aux_size, units, output_size});
      widest > kMaxRecurrentRow) {
    return InvalidArgument("a row of ", widest, " elements is above the limit of ",
                           kMaxRecurrentRow);
  }
  pass.hidden_state = Take("hidden_state", {pass.sequence.batches, output_size});
  pass.cell_state = Take("cell_state", {pass.sequence.batches, units});
  NNHAL_RETURN_IF_ERROR(ResolveOutputs(pass));
  return pass;
}

absl::Status CellResolver::ResolveInputs(Pass& pass, bool cross_linked) const {
  pass.input = InputSlot(resolver_, "input");
  pass.input_size = resolver_.Shape("input").back();
  const Slot aux_input = InputSlot(resolver_, "aux_input");
  if (aux_input == kAbsent) {
    return cross_linked ? InvalidArgument("aux_input is missing, but has weights")
                        : absl::OkStatus();
  }
  const int64_t aux_size = resolver_.Shape("aux_input").back();
  if (cross_linked) {
    pass.aux_input = aux_input;
    pass.aux_size = aux_size;
  } else if (pass.backward) {  // Parallel linking: each cell has an input of its own.
    pass.input = aux_input;
    pass.input_size = aux_size;
  }
  return resolver_.ExpectShape("aux_input", SequenceShape(resolver_, aux_size));
}

absl::Status CellResolver::ResolveOutputs(Pass& pass) {
  const bool merged = resolver_.Bool("merge_outputs");
  pass.output = OutputSlot(resolver_, merged ? "output" : FullName("output"));
  if (pass.output == kAbsent) {
    return InvalidArgument("merge_outputs is ", merged ? "true" : "false", ", which does not suit ",
                           Counted(std::ssize(resolver_.outputs()), "output"));
  }
  if (merged && pass.backward) {
    pass.first_column = resolver_.resolution().output_shapes[pass.output].back();
  }
  resolver_.SetOutputShape(pass.output,
                           SequenceShape(resolver_, pass.first_column + pass.output_size));
  const int64_t batches = pass.sequence.batches;
  pass.final_hidden_state =
      SetOutputIfPresent(resolver_, FullName("final_hidden_state"), {batches, pass.output_size});
  pass.final_cell_state =
      SetOutputIfPresent(resolver_, FullName("final_cell_state"), {batches, pass.units});
  return absl::OkStatus();
}

absl::StatusOr<CellActivation> ReadCellActivation(const Resolver& resolver) {
  const auto activation = static_cast<CellActivation>(resolver.Int(kCellActivation.name));
  if (activation >= CellActivation::kNone && activation <= CellActivation::kTanh) return activation;
  if (activation == CellActivation::kSigmoid) return activation;
  return InvalidArgument(kCellActivation.name, " must be 0 to 4 or 6, got ",
                         static_cast<int32_t>(activation));
}

Slot SetOutputIfPresent(Resolver& resolver, std::string_view name, const Dimensions& shape) {
  const Slot slot = OutputSlot(resolver, name);
  if (slot != kAbsent) resolver.SetOutputShape(slot, shape);
  return slot;
}

double RecurrenceWork(const Resolver& resolver) {
  int64_t weights = 0;
  for (const Argument& input : resolver.inputs()) {
    if (input.omitted || !input.port->name.ends_with("weights")) continue;
    weights += input.info->element_count();
  }
  return static_cast<double>(ElementCount(SequenceShape(resolver, 1))) *
         static_cast<double>(weights);
}

}  // namespace nnhal
