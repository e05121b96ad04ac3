// Loop. Its body takes the pass's number, the condition and the carried values. It gives the next
// condition, the next values, and a row of each scan output.
#include <algorithm>
#include <utility>

#include "client/import/onnx/operators/control/iteration.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

constexpr size_t kFirstValue = 2;  // Among the inputs, of the node and of its body.

absl::StatusOr<std::vector<Value>> CallBody(const Scope& scope, const Graph& body, OperandId index,
                                            std::span<const Value> values) {
  Emitter to = scope.emitter();
  std::vector<Value> inputs = {{to.Convert(index, {spec::kI64})}, {Truth(to, true)}};
  for (size_t i = 0; i < kFirstValue; ++i) {  // Some bodies declare them with one axis.
    const std::optional<Dimensions>& shape = body.inputs[i].shape;
    if (shape && shape->size() == 1) inputs[i].operand = to.Reshape(inputs[i].operand, {1});
  }
  inputs.insert(inputs.end(), values.begin(), values.end());
  return CallGraph(scope, body, inputs);
}

// The length of a sequence must be known, so each pass is lowered by itself.
Result Unroll(NodeLowering& node, const Graph& body, const Iteration& iteration,
              std::vector<Value> values) {
  std::vector<Operands> lists(body.outputs.size() - 1 - values.size());
  std::optional<bool> goes_on = KnownTruth(node, iteration.is_entered);
  for (int64_t pass = 0; goes_on != false && !iteration.count.Is(pass); ++pass) {
    if (!goes_on || !iteration.count.known()) {
      return Unsupported("it carries a sequence, so its passes must be known before a run");
    }
    NNHAL_ASSIGN_OR_RETURN(const std::vector<Value> outputs,
                           CallBody(node.scope(), body, AsCounter(node, pass), values));
    goes_on = KnownTruth(node, TruthOf(node, outputs[0].operand));
    std::copy_n(outputs.begin() + 1, values.size(), values.begin());
    NNHAL_ASSIGN_OR_RETURN(const Operands rows, TensorsOf(std::span(outputs).last(lists.size())));
    for (size_t i = 0; i < rows.size(); ++i) lists[i].push_back(rows[i]);
    NNHAL_RETURN_IF_ERROR(node.status());
  }
  for (size_t i = 0; i < values.size(); ++i) node.YieldValue(i, values[i]);
  for (size_t i = 0; i < lists.size(); ++i) {
    if (!lists[i].empty()) node.Yield(values.size() + i, Stack(node, lists[i], 0));
  }
  return OperandId();
}

// As in ONNX Runtime, the body's condition counts even if the node has none.
Result Loop(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Graph* body, node.GraphAttribute("body"));
  std::vector<Value> values;
  for (size_t i = kFirstValue; i < node.input_count(); ++i) values.push_back(node.InputValue(i));
  if (body->inputs.size() != kFirstValue + values.size() ||
      body->outputs.size() <= std::max(values.size(), node.output_count())) {
    return InvalidArgument("its body needs ", kFirstValue + values.size(), " inputs and at least ",
                           1 + std::max(values.size(), node.output_count()), " outputs");
  }
  const Size most = node.HasInput(0) ? node.InputSize(0) : kNoCount;
  Iteration iteration = {node.Combine(kMinimum, node.Combine(kMaximum, most, 0), kNoCount),
                         node.HasInput(1) ? TruthOf(node, node.Input(1)) : Truth(node, true)};
  NNHAL_RETURN_IF_ERROR(node.status());
  if (std::ranges::any_of(values, [](const Value& value) { return value.sequence != nullptr; })) {
    return Unroll(node, *body, iteration, std::move(values));
  }
  NNHAL_ASSIGN_OR_RETURN(iteration.initial, TensorsOf(values));
  const auto pass = [&](const Scope& scope, const PassInputs& in) -> absl::StatusOr<PassOutputs> {
    std::vector<Value> carried;
    carried.reserve(in.values.size());
    for (const OperandId value : in.values) carried.push_back({value});
    NNHAL_ASSIGN_OR_RETURN(const auto outputs, CallBody(scope, *body, in.index, carried));
    NNHAL_ASSIGN_OR_RETURN(const Operands tensors, TensorsOf(outputs));
    Emitter to = scope.emitter();
    const auto rows = tensors.begin() + 1 + std::ssize(carried);
    return PassOutputs{TruthOf(to, tensors[0]), {tensors.begin() + 1, rows}, {rows, tensors.end()}};
  };
  NNHAL_ASSIGN_OR_RETURN(const Operands results, Iterate(node.scope(), iteration, pass));
  for (size_t i = 1; i < results.size(); ++i) node.Yield(i, results[i]);
  return results[0];
}

constexpr OperatorRule kRules[] = {{"Loop", Loop, 0, kAnyNumber, "body"}};

}  // namespace

std::span<const OperatorRule> LoopRules() { return kRules; }

}  // namespace nnhal::onnx
