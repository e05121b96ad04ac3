#include "driver/analysis/analysis.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "driver/analysis/constant_folder.h"
#include "driver/compile/lowering.h"
#include "driver/loops/loop_analyzer.h"
#include "hal/base/status.h"
#include "hal/operations/built_in.h"

namespace nnhal::driver {
namespace {

// Nested loops could otherwise multiply their way to infinity.
constexpr double kMostWork = 1e30;

std::vector<OperandFacts> DeclaredFacts(const ValidatedModel& model, int64_t index) {
  const Subgraph& subgraph = SubgraphAt(*model, index);
  std::vector<OperandFacts> operands;
  operands.reserve(subgraph.operands.size());
  for (const Operand& operand : subgraph.operands) {
    Tensor tensor = {static_cast<const OperandInfo&>(operand)};
    const std::byte* data = ConstantData(*model, operand);
    if (operand.lifetime == OperandLifetime::kConstantPool) {
      tensor.constant = {model->pools[operand.location.pool_index], data};
    } else if (operand.lifetime == OperandLifetime::kConstantCopy) {
      tensor.constant = {model.shared(), data};
    }
    operands.push_back({std::move(tensor), IsFullyKnown(operand, operand.dimensions)});
  }
  for (size_t i = 0; index == kMainSubgraph && i < subgraph.inputs.size(); ++i) {
    if (model.interface()->inputs[i].omissible) operands[subgraph.inputs[i]].resolved = false;
  }
  return operands;
}

// A client can change a constant in its pool at any time. Every lowering of an operation must see
// the same parameters, or one segment could disagree with the next about a shape. Any small input
// of an extension's operation, which has no `arguments`, may be a parameter.
void FreezeParameters(SubgraphFacts& facts, const Operation& operation,
                      const std::optional<Arguments>& arguments) {
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    const Operand& operand = facts.subgraph().operands[operation.inputs[i]];
    std::shared_ptr<const std::byte>& value = facts.operands[operation.inputs[i]].tensor.constant;
    const bool in_pool = operand.lifetime == OperandLifetime::kConstantPool &&
                         value.get() == ConstantData(*facts.model, operand);
    if (in_pool && (!arguments || arguments->inputs()[i].port->is_parameter) &&
        operand.byte_size() <= kMaxParameterBytes) {
      const auto copy =
          std::make_shared<std::vector<std::byte>>(value.get(), value.get() + operand.byte_size());
      value = {copy, copy->data()};
    }
  }
}

// The inputs to lower `operation` with on its own, or nothing if it must wait for a run. An
// extension's operation has no `arguments`, and no parameters.
std::optional<std::vector<LoweringInput>> StaticInputs(const SubgraphFacts& facts,
                                                       const Operation& operation,
                                                       const std::optional<Arguments>& arguments) {
  std::vector<LoweringInput> inputs;
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    const int32_t operand = operation.inputs[i];
    const auto& [tensor, resolved] = facts.operands[operand];
    if (facts.subgraph().operands[operand].lifetime == OperandLifetime::kNoValue ||
        tensor.constant != nullptr) {
      continue;
    }
    if (!resolved || (arguments && arguments->inputs()[i].port->is_parameter)) return std::nullopt;
    inputs.push_back({.operand = operand, .dimensions = tensor.dimensions});
  }
  return inputs;
}

absl::Status CheckExtensions(const SubgraphFacts& facts, const Operation& operation) {
  const ExtensionCodes& codes = facts.context->codes;
  const auto is_unknown = [&](int32_t index) {
    const Operand& operand = facts.subgraph().operands[index];
    return IsExtension(operand.type) && !codes.Translate(operand);
  };
  if (!codes.Translate(static_cast<int32_t>(operation.type)) ||
      std::ranges::any_of(operation.inputs, is_unknown) ||
      std::ranges::any_of(operation.outputs, is_unknown)) {
    return Unsupported("it uses an extension that this device does not have");
  }
  return absl::OkStatus();
}

absl::Status CheckSupportsUnresolved(const SubgraphFacts& facts, const Operation& operation) {
  const ModelContext& context = *facts.context;
  std::vector<OperandInfo> declared;
  std::vector<const OperandInfo*> inputs;
  declared.reserve(operation.inputs.size());
  inputs.reserve(operation.inputs.size());
  for (const int32_t operand : operation.inputs) {
    inputs.push_back(
        &declared.emplace_back(*context.codes.Translate(facts.subgraph().operands[operand])));
  }
  return context.backend.SupportsUnresolved(
      OperationType{*context.codes.Translate(static_cast<int32_t>(operation.type))}, inputs);
}

class Analyzer {
 public:
  Analyzer(const ValidatedModel& model, const Backend& backend, Backend& folder,
           const PrepareOptions& options)
      : model_(model),
        backend_(backend),
        options_(options),
        folder_(folder, options.tenant.memory),
        loop_analyzer_(*model, backend.info().optimizations.compile_loops),
        context_(new ModelContext{backend,
                                  {model->extensions, backend.info().extensions},
                                  TranslateHints(options.hints, backend.info().extensions)}) {
    result_.referenced.resize(model->referenced.size());
    refusals_.resize(model->referenced.size());
  }

  absl::StatusOr<ModelFacts> Run() && {
    result_.main = Analyze(kMainSubgraph);
    NNHAL_RETURN_IF_ERROR(CheckStillWanted(options_));
    return std::move(result_);
  }

 private:
  // Recurses no deeper than the validator lets subgraphs nest.
  std::shared_ptr<const SubgraphFacts> Analyze(int64_t index) {
    const auto result = std::make_shared<SubgraphFacts>(
        SubgraphFacts{model_, index, DeclaredFacts(model_, index), {}, context_});
    SubgraphFacts& facts = *result;
    facts.operations.resize(facts.subgraph().operations.size());
    for (int32_t i = 0; i < std::ssize(facts.operations) && CheckStillWanted(options_).ok(); ++i) {
      facts.operations[i].support = AnalyzeOperation(facts, i);
    }
    if (!CheckStillWanted(options_).ok()) return result;
    loop_analyzer_.Analyze(facts, result_.loops);
    for (OperationFacts& operation : facts.operations) {
      if (operation.loop >= 0 && result_.loops[operation.loop]->passes.is_exact()) {
        operation.work =
            std::min(operation.work * result_.loops[operation.loop]->passes.count, kMostWork);
      }
      if (operation.state != OperationState::kFolded) facts.work += operation.work;
    }
    return result;
  }

  absl::Status AnalyzeOperation(SubgraphFacts& facts, int32_t index) {
    const Operation& operation = facts.subgraph().operations[index];
    const auto label = [&] { return OperationLabel(index, operation.type); };
    const absl::Status refusal =
        IsControlFlow(operation.type) ? AnalyzeControlFlow(facts, index) : absl::OkStatus();
    NNHAL_RETURN_IF_ERROR(CheckExtensions(facts, operation), label());
    if (!refusal.ok()) return WithContext(refusal, label());
    if (IsControlFlow(operation.type)) return absl::OkStatus();
    std::optional<Arguments> arguments;
    if (!IsVendorOperation(operation.type)) {
      NNHAL_ASSIGN_OR_RETURN(arguments, MatchOperation(facts.subgraph(), operation));
    }
    FreezeParameters(facts, operation, arguments);
    const auto inputs = StaticInputs(facts, operation, arguments);
    if (!inputs) {
      NNHAL_RETURN_IF_ERROR(CheckSupportsUnresolved(facts, operation), label());
      return absl::OkStatus();
    }

    NNHAL_ASSIGN_OR_RETURN(const Graph graph,
                           Lower(facts, std::span(&index, 1), *inputs, operation.outputs));
    facts.operations[index].state = OperationState::kResolved;
    for (const Node& node : graph.nodes) facts.operations[index].work += node.work;
    if (!arguments || !arguments->spec().counts_rows) {
      if (arguments && inputs->empty() && TryToFold(facts, index, graph)) return absl::OkStatus();
      for (size_t i = 0; i < operation.outputs.size(); ++i) {
        OperandFacts& output = facts.operands[operation.outputs[i]];
        output.tensor.dimensions = graph.tensors[graph.outputs[i]].dimensions;
        output.resolved = true;
      }
    }
    for (const Node& node : graph.nodes) {
      NNHAL_RETURN_IF_ERROR(backend_.Supports(graph, node), label());
    }
    return absl::OkStatus();
  }

  bool TryToFold(SubgraphFacts& facts, int32_t index, const Graph& graph) {
    const std::vector<int32_t>& outputs = facts.subgraph().operations[index].outputs;
    const auto must_be_written = [&](int32_t operand) {
      return facts.subgraph().operands[operand].lifetime == OperandLifetime::kSubgraphOutput;
    };
    const bool differs_each_run =
        facts.subgraph().operations[index].type == OperationType::kRandomMultinomial;
    if (!backend_.info().optimizations.fold_constants || differs_each_run ||
        std::ranges::any_of(outputs, must_be_written)) {
      return false;
    }
    std::optional<std::vector<Tensor>> values =
        folder_.Fold(graph, SavedFor(options_, "folded", facts.index, index));
    if (!values) return false;
    for (size_t i = 0; i < outputs.size(); ++i) {
      facts.operands[outputs[i]] = {std::move((*values)[i]), true};
    }
    facts.operations[index].state = OperationState::kFolded;
    return true;
  }

  // It goes on after a refusal, since a planner wants the work of all.
  absl::Status AnalyzeControlFlow(SubgraphFacts& facts, int32_t index) {
    const Operation& operation = facts.subgraph().operations[index];
    absl::Status refusal;
    double work = 0;
    for (const int32_t input : operation.inputs) {
      const Operand& operand = facts.subgraph().operands[input];
      if (operand.lifetime != OperandLifetime::kSubgraph) continue;
      const int64_t inner = operand.location.offset;
      if (result_.referenced[inner] == nullptr) {
        result_.referenced[inner] = Analyze(inner);
        refusals_[inner] = FirstRefusal(*result_.referenced[inner]);
      }
      if (!refusals_[inner].ok())
        refusal.Update(WithContext(refusals_[inner], SubgraphLabel(inner)));
      work += result_.referenced[inner]->work;
    }
    facts.operations[index].state = OperationState::kControlFlow;
    facts.operations[index].work = operation.type == OperationType::kIf ? work / 2 : work;
    return refusal;
  }

  const ValidatedModel& model_;
  const Backend& backend_;
  const PrepareOptions& options_;
  ConstantFolder folder_;
  loops::LoopAnalyzer loop_analyzer_;
  const std::shared_ptr<const ModelContext> context_;
  ModelFacts result_;
  std::vector<absl::Status> refusals_;  // By referenced subgraph.
};

}  // namespace

absl::StatusOr<ModelFacts> AnalyzeModel(const ValidatedModel& model, const Backend& backend,
                                        Backend& folder, const PrepareOptions& options) {
  return Analyzer(model, backend, folder, options).Run();
}

std::vector<std::byte>* SavedFor(const PrepareOptions& options, std::string_view kind,
                                 int64_t subgraph, int32_t operation) {
  if (options.saved_work == nullptr) return nullptr;
  return &(*options.saved_work)[Text(kind, "/", subgraph, "/", operation)];
}

absl::Status FirstRefusal(const SubgraphFacts& facts) {
  for (const OperationFacts& operation : facts.operations) {
    if (!operation.support.ok()) return Unsupported(operation.support.message());
  }
  return absl::OkStatus();
}

}  // namespace nnhal::driver
