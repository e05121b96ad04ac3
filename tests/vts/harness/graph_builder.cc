#include "tests/vts/harness/graph_builder.h"

#include <algorithm>
#include <utility>

namespace nnhal::vts {

using enum OperandLifetime;

int32_t GraphBuilder::Append(TestOperand operand, OperandLifetime lifetime) {
  const auto index = static_cast<int32_t>(graph_.operands.size());
  operand.lifetime = lifetime;
  graph_.operands.push_back(std::move(operand));
  if (lifetime == kSubgraphInput) graph_.inputs.push_back(index);
  if (lifetime == kSubgraphOutput) graph_.outputs.push_back(index);
  return index;
}

int32_t GraphBuilder::Add(const Value& value) { return Append(value, value.lifetime); }

int32_t GraphBuilder::Temporary(const OperandInfo& info) {
  return Append({info}, kTemporaryVariable);
}

int32_t GraphBuilder::Output(const Value& expected) { return Append(expected, kSubgraphOutput); }

int32_t GraphBuilder::Reference(int32_t subgraph) {
  TestOperand operand = {{OperandType::kSubgraph}};
  operand.subgraph = subgraph;
  return Append(operand, kSubgraph);
}

void GraphBuilder::Apply(OperationType type, const std::vector<int32_t>& inputs,
                         const std::vector<int32_t>& outputs) {
  graph_.operations.push_back({type, inputs, outputs});
}

TestSubgraph SingleOperation(OperationType type, const Values& inputs, const Values& outputs) {
  GraphBuilder builder;
  Operation operation;
  bool has_input = std::ranges::count(inputs, kSubgraphInput, &Value::lifetime) > 0;
  for (const Value& input : inputs) {
    const bool becomes_input = !has_input && !input.is_compressed();
    operation.inputs.push_back(builder.Add(becomes_input ? input.AsInput() : input));
    has_input = has_input || becomes_input;
  }
  if (!has_input) builder.Add(F32({1}, {0}));
  for (const Value& output : outputs) operation.outputs.push_back(builder.Output(output));
  builder.Apply(type, operation.inputs, operation.outputs);
  return builder.graph();
}

}  // namespace nnhal::vts
