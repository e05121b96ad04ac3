#include "client/plan/step_model.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "hal/base/status.h"

namespace nnhal::plan {
namespace {

class Extractor {
 public:
  explicit Extractor(const Model& source) : source_(source) {
    model.relax_float32_to_float16 = source.relax_float32_to_float16;
    model.extensions = source.extensions;
  }

  void AddMain(const Subgraph& original, const Subgraph& subgraph, const StepOutline& outline) {
    Subgraph& main = model.main;
    std::unordered_map<int32_t, int32_t> numbers;
    const auto renumber = [&](std::span<const int32_t> operands) {
      std::vector<int32_t> result;
      result.reserve(operands.size());
      for (const int32_t operand : operands) {
        const auto [entry, is_new] = numbers.try_emplace(operand, main.operands.size());
        const bool is_constant = IsConstant(original.operands[operand].lifetime);
        if (is_new)
          main.operands.push_back(Carry((is_constant ? original : subgraph).operands[operand]));
        result.push_back(entry->second);
      }
      return result;
    };
    for (const int32_t index : outline.operations) {
      const Operation& operation = subgraph.operations[index];
      main.operations.push_back({operation.type, renumber(operation.inputs),
                                 renumber(operation.outputs), operation.source});
    }
    main.inputs = renumber(outline.inputs);
    main.outputs = renumber(outline.outputs);
    for (const int32_t i : main.inputs) main.operands[i].lifetime = OperandLifetime::kSubgraphInput;
    for (const int32_t i : main.outputs) {
      main.operands[i].lifetime = OperandLifetime::kSubgraphOutput;
    }
  }

  // Those that it comes upon on the way join the end of the list.
  void AddReferenced() {
    while (model.referenced.size() < source_subgraphs.size()) {
      Subgraph subgraph = source_.referenced[source_subgraphs[model.referenced.size()]];
      for (Operand& operand : subgraph.operands) operand = Carry(operand);
      model.referenced.push_back(std::move(subgraph));
    }
  }

  Model model;
  std::vector<int64_t> source_subgraphs;

 private:
  // The operand, with what its location refers to brought along.
  Operand Carry(Operand operand) {
    DataLocation& location = operand.location;
    if (operand.lifetime == OperandLifetime::kConstantCopy) {
      const std::byte* bytes = ConstantData(source_, operand);
      std::vector<std::byte>& values = model.operand_values;
      const int64_t end = RoundUp(std::ssize(values), alignof(int64_t));
      const auto [entry, is_new] = copies_.try_emplace({location.offset, location.length}, end);
      if (is_new) {
        values.resize(end);
        values.insert(values.end(), bytes, bytes + location.length);
      }
      location.offset = entry->second;
    } else if (operand.lifetime == OperandLifetime::kConstantPool) {
      const auto [entry, is_new] = pools_.try_emplace(location.pool_index, model.pools.size());
      if (is_new) model.pools.push_back(source_.pools[location.pool_index]);
      location.pool_index = entry->second;
    } else if (operand.lifetime == OperandLifetime::kSubgraph) {
      const auto [entry, is_new] = subgraphs_.try_emplace(location.offset, source_subgraphs.size());
      if (is_new) source_subgraphs.push_back(location.offset);
      location.offset = entry->second;
    }
    return operand;
  }

  const Model& source_;
  std::map<std::pair<int64_t, int64_t>, int64_t> copies_;  // From offset and length.
  std::unordered_map<int32_t, int32_t> pools_;
  std::unordered_map<int64_t, int64_t> subgraphs_;
};

// False if there is no such operation. The numbers are a device's word.
bool Translate(const StepNumbering& step, int64_t& subgraph, int32_t& operation) {
  if (subgraph < kMainSubgraph || subgraph >= std::ssize(step.referenced) || operation < 0) {
    return false;
  }
  if (subgraph == kMainSubgraph) {
    if (operation >= std::ssize(step.source_operations)) return false;
    operation = step.source_operations[operation];
    subgraph = step.source_subgraph;
  } else {
    if (operation >= step.referenced[subgraph].operation_count) return false;
    subgraph = step.referenced[subgraph].source_subgraph;
  }
  return true;
}

}  // namespace

StepModel StepModel::Whole(const ValidatedModel& model) {
  StepNumbering same = {kMainSubgraph, std::vector<int32_t>(model->main.operations.size())};
  std::iota(same.source_operations.begin(), same.source_operations.end(), 0);
  for (const Subgraph& subgraph : model->referenced) {
    same.referenced.push_back({std::ssize(same.referenced), std::ssize(subgraph.operations)});
  }
  return {model, std::move(same)};
}

void StepNumbering::ToSource(CommandDescription& command) const {
  const int64_t own = std::exchange(command.subgraph, source_subgraph);
  for (int32_t operation : std::exchange(command.operations, {})) {
    if (int64_t subgraph = own; Translate(*this, subgraph, operation)) {
      command.subgraph = subgraph;
      command.operations.push_back(operation);
    }
  }
}

ModelDescription StepNumbering::ToSource(ModelDescription description) const {
  for (CommandDescription& command : description.commands) ToSource(command);
  for (LoopDescription& loop : std::exchange(description.loops, {})) {
    if (Translate(*this, loop.subgraph, loop.operation)) {
      description.loops.push_back(std::move(loop));
    }
  }
  return description;
}

absl::StatusOr<StepModel> BuildStepModel(const Model& source, int64_t index,
                                         const Subgraph& subgraph, const StepOutline& outline,
                                         std::span<const Extension> known) {
  if (outline.inputs.empty()) return GeneralFailure("it reads nothing but constants");
  if (outline.outputs.empty()) return GeneralFailure("nothing reads its results");
  Extractor extractor(source);
  extractor.AddMain(SubgraphAt(source, index), subgraph, outline);
  extractor.AddReferenced();
  absl::StatusOr<ValidatedModel> model = ValidateModel(std::move(extractor.model), known);
  // The source is valid, so a shape that a device reported is at fault, and not the caller.
  if (!model.ok()) return GeneralFailure(model.status().message());
  StepNumbering numbering = {index, outline.operations};
  for (const int64_t inner : extractor.source_subgraphs) {
    numbering.referenced.push_back({inner, std::ssize(source.referenced[inner].operations)});
  }
  return StepModel{*std::move(model), std::move(numbering)};
}

}  // namespace nnhal::plan
