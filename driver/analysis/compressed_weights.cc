#include "driver/analysis/compressed_weights.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "driver/analysis/op_of.h"
#include "driver/compile/lowering.h"
#include "driver/passes/compression.h"
#include "driver/passes/passes.h"
#include "driver/passes/quantization.h"
#include "hal/base/status.h"
#include "hal/model/size_table.h"
#include "hal/operations/built_in.h"
#include "hal/operations/table.h"

namespace nnhal::driver {
namespace {

bool WantsCompressedWeights(const Backend& backend) {
  return std::ranges::count(backend.info().optimizations.compounds, Op::kCompressedMatMul) > 0;
}

bool MayReadStoredWeights(const Backend& backend) {
  const Optimizations& wanted = backend.info().optimizations;
  return wanted.fold_constants && (wanted.fuse_quantization || WantsCompressedWeights(backend));
}

bool HasDeferredInput(const SubgraphFacts& facts, const Operation& operation) {
  return std::ranges::any_of(operation.inputs,
                             [&](int32_t input) { return facts.operands[input].is_deferred(); });
}

// The operand that a deferred one is made from.
int32_t SourceOf(const SubgraphFacts& facts, int32_t operand) {
  return facts.subgraph().operations[facts.operands[operand].deferred_writer].inputs[0];
}

int ChainLength(const SubgraphFacts& facts, int32_t operand) {
  int length = 0;
  for (; facts.operands[operand].is_deferred(); operand = SourceOf(facts, operand)) ++length;
  return length;
}

bool HasDecompression(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.inputs.size() == 1 &&
           Decompresses(node, graph.tensors[node.inputs[0]], graph.tensors[node.outputs[0]]);
  });
}

bool IsCompressed(const Node& node) {
  return node.op == Op::kCompressedMatMul || node.op == Op::kCompressedGather;
}

// The position among an operation's inputs of what could be compressed weights.
std::optional<size_t> FindWeights(const Operation& operation) {
  const Op op = OpOf(operation);
  if (op == Op::kGather) return FindOperation(operation.type)->swaps_inputs ? 1 : 0;
  return HasWeights(op) ? std::optional<size_t>(1) : std::nullopt;
}

// The graph of one operation, in which all that only a run decides about a shape is open.
std::optional<Graph> LowerAlone(const SubgraphFacts& facts, int32_t index) {
  const Operation& operation = facts.subgraph().operations[index];
  const absl::StatusOr<Arguments> arguments = MatchOperation(facts.subgraph(), operation);
  if (!arguments.ok()) return std::nullopt;
  std::shared_ptr<SizeTable> sizes;
  std::vector<LoweringInput> inputs;
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    const OperandFacts& input = facts.operands[operation.inputs[i]];
    const Argument& argument = arguments->inputs()[i];
    if (input.is_constant() || argument.omitted) continue;
    if (argument.port->is_parameter) return std::nullopt;
    Dimensions shape = input.tensor.dimensions;
    if (!input.resolved && !input.tensor.is_exact) {
      if (shape.empty()) shape.resize(argument.port->min_rank);
      if (sizes == nullptr) sizes = std::make_shared<SizeTable>();
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 0) shape[axis] = sizes->Named(Text(i, ".", axis));
      }
    }
    inputs.push_back({.operand = operation.inputs[i], .dimensions = std::move(shape)});
  }
  absl::StatusOr<Graph> graph =
      Lower(facts, std::span(&index, 1), inputs, operation.outputs, std::move(sizes));
  return graph.ok() ? std::optional(*std::move(graph)) : std::nullopt;
}

// Whether the operation will become a quantized one, which reads its deferred inputs as they are
// stored. It is tried between stand-ins for the DEQUANTIZE before it and the QUANTIZE after it.
bool BecomesQuantized(const SubgraphFacts& facts, int32_t index,
                      const QuantizedNeighbors& neighbors) {
  const Operation& operation = facts.subgraph().operations[index];
  const Operand* result = neighbors.After(operation.outputs[0]);
  std::vector<const Operand*> sources;
  for (const int32_t input : operation.inputs) {
    if (!facts.operands[input].is_constant() &&
        facts.subgraph().operands[input].lifetime != OperandLifetime::kNoValue) {
      sources.push_back(neighbors.Before(input));
    }
  }
  if (result == nullptr || sources.empty() || std::ranges::count(sources, nullptr) > 0)
    return false;
  std::optional<Graph> graph = LowerAlone(facts, index);
  if (!graph) return false;

  // It takes the place of `real` among the graph's inputs or outputs.
  const auto stand_in = [&](TensorId& real, const Operand& stored) {
    graph->tensors.push_back({TensorType::Of(stored).WithShape(graph->tensors[real].dimensions)});
    return real = static_cast<TensorId>(graph->tensors.size() - 1);
  };
  std::vector<Node> dequantizers;
  for (size_t i = 0; i < sources.size(); ++i) {
    const TensorId real = graph->inputs[i];
    dequantizers.push_back({Op::kConvert, {stand_in(graph->inputs[i], *sources[i])}, {real}});
  }
  graph->nodes.insert(graph->nodes.begin(), dequantizers.begin(), dequantizers.end());
  const TensorId real = graph->outputs[0];
  graph->nodes.push_back({Op::kConvert, {real}, {stand_in(graph->outputs[0], *result)}});
  {
    Rewriter rewriter(*graph, {facts.context->backend});
    FuseQuantization(rewriter);
  }
  return !HasDecompression(*graph);
}

absl::Status Fold(SubgraphFacts& facts, int32_t operand, ConstantFolder& folder) {
  OperandFacts& result = facts.operands[operand];
  if (!result.is_deferred()) return absl::OkStatus();
  NNHAL_RETURN_IF_ERROR(Fold(facts, SourceOf(facts, operand), folder));
  const int32_t writer = result.deferred_writer;
  NNHAL_ASSIGN_OR_RETURN(const Graph graph,
                         Lower(facts, std::span(&writer, 1), {}, std::span(&operand, 1)));
  NNHAL_ASSIGN_OR_RETURN(ConstantFolder::Values values, folder.FoldAtAnyCost(graph));
  result.tensor.constant = std::move(values[0]);
  result.deferred_writer = OperandFacts::kNotDeferred;
  return absl::OkStatus();
}

}  // namespace

bool TryToDefer(SubgraphFacts& facts, int32_t index) {
  const Operation& operation = facts.subgraph().operations[index];
  const Op op = OpOf(operation);
  const bool moves = op == Op::kReshape || op == Op::kTranspose;
  if (!moves && op != Op::kConvert && op != Op::kCast) return false;
  const OperandFacts& input = facts.operands[operation.inputs[0]];
  if (!(moves ? input.is_deferred() : input.tensor.constant != nullptr) ||
      !MayReadStoredWeights(facts.context->backend) ||
      ChainLength(facts, operation.inputs[0]) == kLongestWeightChain ||
      facts.subgraph().operands[operation.outputs[0]].lifetime ==
          OperandLifetime::kSubgraphOutput) {
    return false;
  }
  const std::optional<Graph> graph = LowerAlone(facts, index);
  if (!graph || !HasDecompression(*graph)) return false;
  const Tensor& lowered = graph->tensors[graph->outputs[0]];
  if (lowered.rank() == 0) return false;

  OperandFacts& output = facts.operands[operation.outputs[0]];
  output.tensor.dimensions = lowered.dimensions;
  output.resolved = true;
  output.deferred_writer = index;
  facts.operations[index].state = OperationState::kFolded;
  return true;
}

absl::Status FoldDeferredInputs(SubgraphFacts& facts, int32_t index,
                                const QuantizedNeighbors& neighbors, ConstantFolder& folder) {
  const Operation& operation = facts.subgraph().operations[index];
  if (!HasDeferredInput(facts, operation)) return absl::OkStatus();
  const auto fold = [&](size_t position) -> absl::Status {
    NNHAL_RETURN_IF_ERROR(Fold(facts, operation.inputs[position], folder),
                          OperationLabel(facts.subgraph(), index), " cannot read input ", position,
                          " compressed");
    return absl::OkStatus();
  };
  const std::optional<size_t> weights = FindWeights(operation);
  const bool may_keep_all = IsElementwise(OpOf(operation)) || OpOf(operation) == Op::kConcat;
  if (may_keep_all && BecomesQuantized(facts, index, neighbors)) return absl::OkStatus();
  for (size_t position = 0; position < operation.inputs.size(); ++position) {
    if (position != weights) NNHAL_RETURN_IF_ERROR(fold(position));
  }
  if (!HasDeferredInput(facts, operation) || BecomesQuantized(facts, index, neighbors)) {
    return absl::OkStatus();
  }
  std::optional<Graph> graph = LowerAlone(facts, index);
  if (graph) FuseDeferredInputs(facts, index, *graph);
  return graph && std::ranges::any_of(graph->nodes, IsCompressed) ? absl::OkStatus()
                                                                  : fold(*weights);
}

void FuseDeferredInputs(const SubgraphFacts& facts, int32_t index, Graph& graph) {
  if (!HasDeferredInput(facts, facts.subgraph().operations[index])) return;
  RemoveDeadNodes(graph);  // An operation with an empty result has no node.
  if (!WantsCompressedWeights(facts.context->backend)) return;
  Rewriter rewriter(graph, {facts.context->backend});
  FuseCompressedWeights(rewriter);
}

}  // namespace nnhal::driver
