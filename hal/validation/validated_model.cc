#include "hal/validation/validated_model.h"

#include <algorithm>

#include "hal/base/checkpoint.h"
#include "hal/model/source_node.h"
#include "hal/operations/built_in.h"
#include "hal/validation/built_in_prefix.h"
#include "hal/validation/counts.h"
#include "hal/validation/rules.h"

namespace nnhal {
namespace {

using validation::ExtensionPrefixes;

template <typename Check>
absl::Status ForEachSubgraph(const Model& model, const Check& check) {
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    NNHAL_RETURN_IF_ERROR(check(SubgraphAt(model, index)), SubgraphLabel(index));
  }
  return absl::OkStatus();
}

ModelCounts Count(const Model& model) {
  ModelCounts counts = {.referenced_subgraphs = std::ssize(model.referenced),
                        .extensions = std::ssize(model.extensions)};
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    const Subgraph& subgraph = SubgraphAt(model, index);
    counts.operands += std::ssize(subgraph.operands);
    counts.operations += std::ssize(subgraph.operations);
    for (const Operation& operation : subgraph.operations) {
      counts.operation_arguments += std::ssize(operation.inputs) + std::ssize(operation.outputs);
    }
  }
  return counts;
}

// The texts go into errors and logs as they are.
absl::Status CheckSource(const SourceNode& node) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
  for (const std::string* text : {&node.label, &node.suspects}) {
    if (std::ssize(*text) > kMaxSourceTextBytes || std::ranges::any_of(*text, is_control)) {
      return InvalidArgument("each text of its source must be one line of at most ",
                             kMaxSourceTextBytes, " bytes");
    }
  }
  return node.label.empty() ? InvalidArgument("its source needs a label") : absl::OkStatus();
}

absl::Status CheckOnItsOwn(const Model& model, const ExtensionPrefixes& prefixes,
                           const Subgraph& subgraph) {
  for (int32_t i = 0; i < std::ssize(subgraph.operations); ++i) {
    const Operation& operation = subgraph.operations[i];
    if (operation.source == nullptr) continue;
    NNHAL_RETURN_IF_ERROR(CheckSource(*operation.source), OperationLabel(i, operation.type));
  }
  for (size_t i = 0; i < subgraph.operands.size(); ++i) {
    Checkpoint(100);
    NNHAL_RETURN_IF_ERROR(CheckOperand(model, prefixes, subgraph.operands[i]), "operand ", i);
  }
  return CheckSubgraph(subgraph, prefixes);
}

absl::Status CheckAgainstOthers(const Model& model, const Subgraph& subgraph) {
  for (int32_t i = 0; i < std::ssize(subgraph.operations); ++i) {
    Checkpoint(10 * std::ssize(subgraph.operations[i].inputs));
    if (!IsControlFlow(subgraph.operations[i].type)) continue;
    NNHAL_RETURN_IF_ERROR(validation::CheckControlFlow(model, subgraph, subgraph.operations[i]),
                          OperationLabel(subgraph, i));
  }
  return absl::OkStatus();
}

// Which of a valid subgraph's operands some operation cannot do without.
std::vector<bool> FindRequiredOperands(const Subgraph& subgraph) {
  std::vector<bool> required(subgraph.operands.size());
  const auto in_interface = [&](int32_t index) {
    const OperandLifetime lifetime = subgraph.operands[index].lifetime;
    return lifetime == OperandLifetime::kSubgraphInput ||
           lifetime == OperandLifetime::kSubgraphOutput;
  };
  for (const Operation& operation : subgraph.operations) {
    Checkpoint(10 * std::ssize(operation.inputs));
    if (IsVendorOperation(operation.type)) {
      // Only the model, with NO_VALUE, can leave out an argument of a vendor's operation.
      for (const int32_t index : operation.inputs) required[index] = true;
      for (const int32_t index : operation.outputs) required[index] = true;
      continue;
    }
    if (std::ranges::none_of(operation.inputs, in_interface) &&
        std::ranges::none_of(operation.outputs, in_interface)) {
      continue;
    }
    const absl::StatusOr<Arguments> arguments = MatchOperation(subgraph, operation);
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      if (!arguments->inputs()[i].port->omissible) required[operation.inputs[i]] = true;
    }
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      if (!arguments->outputs()[i].port->omissible) required[operation.outputs[i]] = true;
    }
  }
  return required;
}

std::vector<FileRange> FindPoolConstants(const Model& model) {
  std::vector<FileRange> ranges;
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    for (const Operand& operand : SubgraphAt(model, index).operands) {
      if (operand.lifetime != OperandLifetime::kConstantPool) continue;
      ranges.push_back(FileRange::Of(*model.pools[operand.location.pool_index], operand.location));
    }
  }
  std::ranges::sort(ranges);
  std::vector<FileRange> merged;
  for (const FileRange& range : ranges) {
    if (!merged.empty() && merged.back().file == range.file && range.begin <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, range.end);
    } else {
      merged.push_back(range);
    }
  }
  return merged;
}

ModelInterface DescribeInterface(const Model& model) {
  const std::vector<bool> required = FindRequiredOperands(model.main);
  const auto describe = [&](const std::vector<int32_t>& indexes) {
    std::vector<InterfaceOperand> operands;
    operands.reserve(indexes.size());
    for (const int32_t index : indexes) {
      operands.push_back({model.main.operands[index], !required[index]});
    }
    return operands;
  };
  return {describe(model.main.inputs), describe(model.main.outputs), FindPoolConstants(model)};
}

void Name(std::vector<InterfaceOperand>& operands, std::vector<std::string> names) {
  names.resize(operands.size());
  for (size_t i = 0; i < names.size(); ++i) operands[i].name = std::move(names[i]);
}

}  // namespace

ValidatedModel ValidatedModel::WithNames(std::vector<std::string> inputs,
                                         std::vector<std::string> outputs) const {
  auto named = std::make_shared<ModelInterface>(*interface_);
  Name(named->inputs, std::move(inputs));
  Name(named->outputs, std::move(outputs));
  ValidatedModel copy = *this;
  copy.interface_ = std::move(named);
  return copy;
}

absl::StatusOr<ValidatedModel> ValidateModel(Model model, std::span<const Extension> known) {
  NNHAL_RETURN_IF_ERROR(CheckLimits(Count(model)));
  NNHAL_RETURN_IF_ERROR(validation::CheckPools(model.pools));
  NNHAL_ASSIGN_OR_RETURN(const auto prefixes, validation::SettlePrefixes(model));
  NNHAL_RETURN_IF_ERROR(validation::DefineExtensionTypes(model, known));
  NNHAL_RETURN_IF_ERROR(ForEachSubgraph(
      model, [&](const Subgraph& subgraph) { return CheckOnItsOwn(model, prefixes, subgraph); }));
  NNHAL_RETURN_IF_ERROR(validation::CheckReferences(model));
  NNHAL_RETURN_IF_ERROR(ForEachSubgraph(
      model, [&](const Subgraph& subgraph) { return CheckAgainstOthers(model, subgraph); }));
  auto interface = std::make_shared<const ModelInterface>(DescribeInterface(model));
  return ValidatedModel(std::make_shared<const Model>(std::move(model)), std::move(interface));
}

}  // namespace nnhal
