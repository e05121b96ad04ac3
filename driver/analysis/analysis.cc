#include "driver/analysis/analysis.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "driver/analysis/compressed_weights.h"
#include "driver/analysis/constant_folder.h"
#include "driver/analysis/groups.h"
#include "driver/compile/lowering.h"
#include "driver/loops/loop_analyzer.h"
#include "driver/passes/passes.h"
#include "driver/shapes/shape_arithmetic.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/graph/constant_bytes.h"
#include "hal/model/source_node.h"
#include "hal/operations/built_in.h"
#include "hal/operations/table.h"

namespace nnhal::driver {
namespace {

// Nested loops could otherwise multiply their way to infinity.
constexpr double kMostWork = 1e30;

std::vector<OperandFacts> DeclaredFacts(const ValidatedModel& model, int64_t index) {
  const Subgraph& subgraph = SubgraphAt(*model, index);
  std::vector<OperandFacts> operands;
  operands.reserve(subgraph.operands.size());
  for (const Operand& operand : subgraph.operands) {
    Checkpoint(100);
    KnownOperand tensor = {static_cast<const OperandInfo&>(operand)};
    const std::byte* data = ConstantData(*model, operand);
    if (IsConstant(operand.lifetime) && operand.location.length == 0) {
      tensor.constant = CopyOfBytes(nullptr, 0);  // Its place may have no address.
    } else if (operand.lifetime == OperandLifetime::kConstantPool) {
      tensor.constant = {model->pools[operand.location.pool_index], data};
    } else if (operand.lifetime == OperandLifetime::kConstantCopy) {
      tensor.constant = {model.shared(), data};
    }
    operands.push_back({std::move(tensor), IsFullyKnown(operand)});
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
    const OperandFacts& input = facts.operands[operand];
    if (facts.subgraph().operands[operand].lifetime == OperandLifetime::kNoValue ||
        input.is_constant()) {
      continue;
    }
    if (!input.resolved || (arguments && arguments->inputs()[i].port->is_parameter))
      return std::nullopt;
    inputs.push_back({.operand = operand, .dimensions = input.tensor.dimensions});
  }
  return inputs;
}

void SetShape(OperandFacts& operand, const Tensor& lowered) {
  operand.tensor.dimensions = lowered.dimensions;
  operand.tensor.is_exact = operand.tensor.is_tensor() && NeedsToBeExact(lowered.dimensions);
  operand.resolved = true;
}

absl::Status CheckExtensions(const SubgraphFacts& facts, const Operation& operation) {
  const ExtensionCodes& codes = facts.context->codes;
  const auto is_unknown = [&](int32_t index) {
    const Operand& operand = facts.subgraph().operands[index];
    return IsVendorType(operand.type) && !codes.Translate(operand);
  };
  if (!codes.Translate(static_cast<int32_t>(operation.type)) ||
      std::ranges::any_of(operation.inputs, is_unknown) ||
      std::ranges::any_of(operation.outputs, is_unknown)) {
    return Unsupported("it uses an extension that this device does not have");
  }
  return absl::OkStatus();
}

// An operation that the backend lacks is supported if all the parts of its decomposition are.
absl::Status CheckCanRun(const Backend& backend, const Graph& graph, int32_t operation) {
  // The nodes of its deferred inputs come before its own.
  const auto own = std::ranges::find(graph.nodes, operation,
                                     [](const Node& node) { return node.source_operations[0]; });
  if (own == graph.nodes.end()) return absl::OkStatus();
  absl::Status support = backend.Supports(graph, *own);
  if (support.ok() || !HasDecomposition(own->op)) return support;
  Graph parts = graph;
  {
    Rewriter rewriter(parts, {backend});
    Decompose(rewriter);
  }
  return parts.nodes.size() > 1 ? absl::OkStatus() : support;
}

class Analyzer {
 public:
  Analyzer(const ValidatedModel& model, const Backend& backend,
           const std::shared_ptr<Backend>& folder, const PrepareOptions& options)
      : model_(model),
        backend_(backend),
        options_(options),
        folder_(*folder, options.tenant.memory),
        loop_analyzer_(*model, backend.info().optimizations.compile_loops),
        context_(new ModelContext{backend,
                                  folder,
                                  {model->extensions, backend.info().extensions},
                                  TranslateHints(options.hints, backend.info().extensions)}) {
    result_.referenced.resize(model->referenced.size());
    refusals_.resize(model->referenced.size());
  }

  absl::StatusOr<ModelFacts> Run() && {
    result_.main = Analyze(kMainSubgraph);
    NNHAL_RETURN_IF_ERROR(CheckStillWanted(options_));
    NNHAL_RETURN_IF_ERROR(failure_);
    return std::move(result_);
  }

 private:
  // Recurses no deeper than the validator lets subgraphs nest.
  std::shared_ptr<const SubgraphFacts> Analyze(int64_t index) {
    const auto result = std::make_shared<SubgraphFacts>(
        SubgraphFacts{model_.shared(), index, DeclaredFacts(model_, index), {}, context_});
    SubgraphFacts& facts = *result;
    facts.operations.resize(facts.subgraph().operations.size());
    const QuantizedNeighbors neighbors(facts.subgraph(), backend_.info().optimizations);
    for (int32_t i = 0; i < std::ssize(facts.operations); ++i) {
      Checkpoint(1000);
      facts.operations[i].support = AnalyzeOperation(facts, i, neighbors);
    }
    if (index == kMainSubgraph) FindSupportedGroups(facts);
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

  absl::Status AnalyzeOperation(SubgraphFacts& facts, int32_t index,
                                const QuantizedNeighbors& neighbors) {
    const Operation& operation = facts.subgraph().operations[index];
    const auto label = [&] { return OperationLabel(facts.subgraph(), index); };
    const absl::Status refusal = IsControlFlow(operation.type)
                                     ? AnalyzeControlFlow(facts, index, neighbors)
                                     : absl::OkStatus();
    NNHAL_RETURN_IF_ERROR(CheckExtensions(facts, operation), label());
    if (!refusal.ok()) return WithContext(refusal, label());
    if (IsControlFlow(operation.type)) return absl::OkStatus();
    std::optional<Arguments> arguments;
    if (!IsVendorOperation(operation.type)) {
      NNHAL_ASSIGN_OR_RETURN(arguments, MatchOperation(facts.subgraph(), operation));
    }
    FreezeParameters(facts, operation, arguments);
    if (TryToDefer(facts, index)) return absl::OkStatus();
    NNHAL_RETURN_IF_ERROR(FoldInputs(facts, index, neighbors));
    const auto inputs = StaticInputs(facts, operation, arguments);
    if (!inputs) {
      if (MarkIfShapeArithmetic(facts, index)) return absl::OkStatus();
      const Graph declared = LowerUnresolved(facts, index);
      NNHAL_RETURN_IF_ERROR(backend_.SupportsUnresolved(declared, declared.nodes[0]), label());
      return absl::OkStatus();
    }

    NNHAL_ASSIGN_OR_RETURN(Graph graph,
                           Lower(facts, std::span(&index, 1), *inputs, operation.outputs));
    FuseDeferredInputs(facts, index, graph);
    facts.operations[index].state = OperationState::kResolved;
    for (const Node& node : graph.nodes) facts.operations[index].work += node.work;
    if (!arguments || !arguments->spec().counts_rows) {
      const bool is_constant =
          arguments && (inputs->empty() || ReadsOnlyShape(arguments->spec().op));
      if (is_constant && TryToFold(facts, index, graph)) return absl::OkStatus();
      for (size_t i = 0; i < operation.outputs.size(); ++i) {
        SetShape(facts.operands[operation.outputs[i]], graph.tensors[graph.outputs[i]]);
      }
    }
    if (MarkIfShapeArithmetic(facts, index)) return absl::OkStatus();
    NNHAL_RETURN_IF_ERROR(CheckCanRun(backend_, graph, index), label());
    return absl::OkStatus();
  }

  // A failure here is the whole model's, or a planner would move the operation to a slow device.
  absl::Status FoldInputs(SubgraphFacts& facts, int32_t index,
                          const QuantizedNeighbors& neighbors) {
    if (failure_.ok()) failure_ = FoldDeferredInputs(facts, index, neighbors, folder_);
    return failure_;
  }

  bool TryToFold(SubgraphFacts& facts, int32_t index, const Graph& graph) {
    const std::vector<int32_t>& outputs = facts.subgraph().operations[index].outputs;
    const auto must_be_written = [&](int32_t operand) {
      return facts.subgraph().operands[operand].lifetime == OperandLifetime::kSubgraphOutput;
    };
    const bool differs_each_run =
        IsRandom(FindOperation(facts.subgraph().operations[index].type)->op);
    if (!backend_.info().optimizations.fold_constants || differs_each_run ||
        std::ranges::any_of(outputs, must_be_written)) {
      return false;
    }
    std::optional<ConstantFolder::Values> values =
        graph.inputs.empty()
            ? folder_.Fold(graph, SavedFor(options_, "folded", facts.index, index))
            : Values{ShapeBytes(FindOperation(facts.subgraph().operations[index].type)->op,
                                graph.tensors[graph.inputs[0]].dimensions,
                                graph.tensors[graph.outputs[0]].element)};
    if (!values) return false;
    for (size_t i = 0; i < outputs.size(); ++i) {
      SetShape(facts.operands[outputs[i]], graph.tensors[graph.outputs[i]]);
      facts.operands[outputs[i]].tensor.constant = std::move((*values)[i]);
    }
    facts.operations[index].state = OperationState::kFolded;
    return true;
  }

  // It goes on after a refusal, since a planner wants the work of all.
  absl::Status AnalyzeControlFlow(SubgraphFacts& facts, int32_t index,
                                  const QuantizedNeighbors& neighbors) {
    const Operation& operation = facts.subgraph().operations[index];
    absl::Status refusal = FoldInputs(facts, index, neighbors);
    double work = 0;
    for (const int32_t input : operation.inputs) {
      const Operand& operand = facts.subgraph().operands[input];
      if (operand.lifetime != OperandLifetime::kSubgraph) continue;
      const int64_t inner = operand.location.offset;
      if (result_.referenced[inner] == nullptr) {
        result_.referenced[inner] = Analyze(inner);
        refusals_[inner] = FirstRefusal(*result_.referenced[inner]);
      }
      if (!refusals_[inner].ok()) {
        refusal.Update(
            WithContext(refusals_[inner], SubgraphContext(model_->referenced[inner], inner)));
      }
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
  absl::Status failure_;
  std::vector<absl::Status> refusals_;  // By referenced subgraph.
};

}  // namespace

absl::StatusOr<ModelFacts> AnalyzeModel(const ValidatedModel& model, const Backend& backend,
                                        const std::shared_ptr<Backend>& folder,
                                        const PrepareOptions& options) {
  return Supervise([&] { return CheckStillWanted(options); },
                   [&] { return Analyzer(model, backend, folder, options).Run(); });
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
