#include "hal/base/checkpoint.h"
#include "hal/operations/built_in.h"
#include "hal/operations/table.h"
#include "hal/validation/rules.h"
#include "hal/validation/validated_model.h"

namespace nnhal {
namespace validation {
namespace {

absl::Status CheckIndexes(const Subgraph& subgraph, std::span<const int32_t> indexes,
                          const char* list) {
  for (size_t i = 0; i < indexes.size(); ++i) {
    if (indexes[i] < 0 || indexes[i] >= std::ssize(subgraph.operands)) {
      return InvalidArgument(list, " ", i, ": there is no operand ", indexes[i], " among ",
                             subgraph.operands.size());
    }
  }
  return absl::OkStatus();
}

// `indexes` lists exactly the operands that have `lifetime`.
absl::Status CheckList(const Subgraph& subgraph, std::span<const int32_t> indexes,
                       OperandLifetime lifetime, const char* list) {
  NNHAL_RETURN_IF_ERROR(CheckIndexes(subgraph, indexes, list));
  std::vector<bool> listed(subgraph.operands.size());
  for (size_t i = 0; i < indexes.size(); ++i) {
    const int32_t index = indexes[i];
    if (subgraph.operands[index].lifetime != lifetime) {
      return InvalidArgument(list, " ", i, ": operand ", index, " must have lifetime ", lifetime,
                             ", got ", subgraph.operands[index].lifetime);
    }
    if (listed[index])
      return InvalidArgument(list, " ", i, ": operand ", index, " is listed twice");
    listed[index] = true;
  }
  for (size_t index = 0; index < listed.size(); ++index) {
    if (subgraph.operands[index].lifetime == lifetime && !listed[index]) {
      return InvalidArgument("operand ", index, " has lifetime ", lifetime,
                             ", but is not among the ", list, "s");
    }
  }
  return absl::OkStatus();
}

// Follows the operations in their listed order, noting what has been written so far.
class DataFlow {
 public:
  explicit DataFlow(const Subgraph& subgraph)
      : operands_(subgraph.operands),
        writer_(operands_.size(), kNobody),
        feeds_control_flow_(operands_.size()) {}

  absl::Status Step(int32_t position, const Operation& operation) {
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      const int32_t index = operation.inputs[i];
      if (IsComputed(operands_[index].lifetime) && writer_[index] == kNobody) {
        return InvalidArgument("input ", i, ": operand ", index,
                               " is read before any operation writes it");
      }
      if (IsControlFlow(operation.type)) feeds_control_flow_[index] = true;
    }
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      const int32_t index = operation.outputs[i];
      if (!IsComputed(operands_[index].lifetime)) {
        return InvalidArgument("output ", i, ": operand ", index, " has lifetime ",
                               operands_[index].lifetime, ", which cannot be written");
      }
      if (writer_[index] != kNobody) {
        return InvalidArgument("output ", i, ": operand ", index,
                               " is already written by operation ", writer_[index]);
      }
      writer_[index] = position;
    }
    return absl::OkStatus();
  }

  absl::Status Finish() const {
    for (size_t index = 0; index < operands_.size(); ++index) {
      const OperandLifetime lifetime = operands_[index].lifetime;
      if (IsComputed(lifetime) && writer_[index] == kNobody) {
        return InvalidArgument("operand ", index, " has lifetime ", lifetime,
                               ", but no operation writes it");
      }
      if (lifetime == OperandLifetime::kSubgraph && !feeds_control_flow_[index]) {
        return InvalidArgument("operand ", index, " is a SUBGRAPH that no IF or WHILE uses");
      }
    }
    return absl::OkStatus();
  }

 private:
  static constexpr int32_t kNobody = -1;

  std::span<const Operand> operands_;
  std::vector<int32_t> writer_;
  std::vector<bool> feeds_control_flow_;
};

absl::Status CheckOperation(const Subgraph& subgraph, const ExtensionPrefixes& prefixes,
                            int32_t position, DataFlow& flow) {
  const Operation& operation = subgraph.operations[position];
  NNHAL_RETURN_IF_ERROR(CheckIndexes(subgraph, operation.inputs, "input"));
  NNHAL_RETURN_IF_ERROR(CheckIndexes(subgraph, operation.outputs, "output"));
  NNHAL_RETURN_IF_ERROR(flow.Step(position, operation));
  if (IsExtension(operation.type)) {
    NNHAL_RETURN_IF_ERROR(prefixes.CheckListed(static_cast<int32_t>(operation.type)));
    if (IsVendorOperation(operation.type)) return absl::OkStatus();
  }
  return MatchOperation(subgraph, operation).status();
}

// NNAPI's rule that a subgraph has an input does not hold for one with such an operation.
bool IsBuiltInOperation(const Operation& operation) {
  return ExtensionPrefix(static_cast<int32_t>(operation.type)) == kBuiltInPrefix;
}

}  // namespace

absl::Status CheckSubgraph(const Subgraph& subgraph, const ExtensionPrefixes& prefixes) {
  if (subgraph.operands.empty()) return InvalidArgument("needs at least one operand");
  if (subgraph.operations.empty()) return InvalidArgument("needs at least one operation");
  if (subgraph.inputs.empty() && std::ranges::none_of(subgraph.operations, IsBuiltInOperation)) {
    return InvalidArgument("needs at least one input");
  }
  NNHAL_RETURN_IF_ERROR(
      CheckList(subgraph, subgraph.inputs, OperandLifetime::kSubgraphInput, "input"));
  if (subgraph.outputs.empty()) return InvalidArgument("needs at least one output");
  NNHAL_RETURN_IF_ERROR(
      CheckList(subgraph, subgraph.outputs, OperandLifetime::kSubgraphOutput, "output"));
  DataFlow flow(subgraph);
  for (int32_t i = 0; i < std::ssize(subgraph.operations); ++i) {
    Checkpoint(200 + 10 * std::ssize(subgraph.operations[i].inputs));
    NNHAL_RETURN_IF_ERROR(CheckOperation(subgraph, prefixes, i, flow), OperationLabel(subgraph, i));
  }
  return flow.Finish();
}

}  // namespace validation

absl::StatusOr<Arguments> MatchOperation(const Subgraph& subgraph, const Operation& operation) {
  const OperationSpec* spec = FindOperation(operation.type);
  if (spec == nullptr) return InvalidArgument("there is no such operation");
  const auto list = [&](std::span<const int32_t> indexes) {
    ArgumentList arguments;
    for (const int32_t index : indexes) {
      const Operand& operand = subgraph.operands[index];
      arguments.push_back({&operand, operand.lifetime == OperandLifetime::kNoValue});
    }
    return arguments;
  };
  return Arguments::Match(*spec, list(operation.inputs), list(operation.outputs));
}

}  // namespace nnhal
