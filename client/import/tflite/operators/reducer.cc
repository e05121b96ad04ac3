#include "client/import/tflite/operators/reducer.h"

#include <algorithm>
#include <optional>

#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

struct Reducer {
  std::string_view builtin;
  std::optional<OperationType> of_numbers;
  OperationType of_booleans;
};
constexpr Reducer kReducers[] = {
    {"ADD", kAdd, kMaximum},         {"STABLEHLO_ADD", kAdd, kMaximum},
    {"MUL", kMul, kMinimum},         {"STABLEHLO_MULTIPLY", kMul, kMinimum},
    {"MAXIMUM", kMaximum, kMaximum}, {"STABLEHLO_MAXIMUM", kMaximum, kMaximum},
    {"MINIMUM", kMinimum, kMinimum}, {"STABLEHLO_MINIMUM", kMinimum, kMinimum},
    {"LOGICAL_OR", {}, kMaximum},    {"STABLEHLO_OR", {}, kMaximum},
    {"LOGICAL_AND", {}, kMinimum},   {"STABLEHLO_AND", {}, kMinimum},
};

absl::Status UnknownReducer() {
  return Unsupported("it must combine elements by one sum, product, maximum or minimum, or ",
                     "booleans by one AND or OR");
}

}  // namespace

absl::StatusOr<const SourceGraph*> ReducerGraph(const NodeLowering& node) {
  const std::span<const SourceGraph> graphs = node.graph().graphs();
  const int32_t index = node.options().body_graph;
  if (index < 0 || index >= std::ssize(graphs)) {
    return InvalidArgument("there is no graph ", index, " among ", graphs.size());
  }
  if (graphs[index].inputs.size() != 2 || graphs[index].outputs.size() != 1) {
    return InvalidArgument("graph ", index, " needs 2 inputs and 1 output");
  }
  return &graphs[index];
}

absl::StatusOr<OperationType> ReducerNamed(const NodeLowering& node, std::string_view builtin) {
  const Reducer* reducer = std::ranges::find(kReducers, builtin, &Reducer::builtin);
  if (reducer == std::end(kReducers)) return UnknownReducer();
  if (node.InputTensor(0).type == TensorType::kBool) return reducer->of_booleans;
  if (const std::optional<OperationType> type = reducer->of_numbers) return *type;
  return UnknownReducer();
}

absl::StatusOr<OperationType> ReducerOf(const NodeLowering& node, const SourceGraph& graph) {
  if (graph.nodes.size() != 1) return UnknownReducer();
  const Node& only = graph.nodes[0];
  if (!std::ranges::is_permutation(only.inputs, graph.inputs) || only.outputs != graph.outputs ||
      only.options.activation != 0) {
    return UnknownReducer();
  }
  return ReducerNamed(node, BuiltinName(only.builtin));
}

ScatterReduction ScatterReductionOf(OperationType reducer) {
  if (reducer == kAdd) return ScatterReduction::kAdd;
  if (reducer == kMul) return ScatterReduction::kMultiply;
  return reducer == kMaximum ? ScatterReduction::kMaximum : ScatterReduction::kMinimum;
}

OperandId ReducibleInput(NodeLowering& node, size_t i) {
  const OperandId x = node.NumberInput(i);
  return node.Info(x).type == spec::kB8 ? node.Convert(x, Int32Tensor({})) : x;
}

}  // namespace nnhal::tflite
