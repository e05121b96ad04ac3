#include "driver/compile/lowering.h"

#include <algorithm>
#include <utility>

#include "driver/compile/graph_builder.h"
#include "driver/shapes/shape_arithmetic.h"
#include "hal/base/status.h"
#include "hal/model/source_node.h"

namespace nnhal::driver {
namespace {

absl::Status AddArithmetic(const SubgraphFacts& facts, int32_t index, GraphBuilder& builder) {
  NNHAL_ASSIGN_OR_RETURN(const Arguments arguments, builder.Match(index));
  NNHAL_ASSIGN_OR_RETURN(const Resolution resolution, Resolve(arguments));
  NNHAL_ASSIGN_OR_RETURN(Values values,
                         EvaluateArithmetic(arguments, resolution, *facts.context->folder));
  const std::vector<int32_t>& outputs = facts.subgraph().operations[index].outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    builder.AddResult(outputs[i], resolution.output_shapes[i], std::move(values[i]));
  }
  return absl::OkStatus();
}

std::string LabelFor(const absl::Status& failure, const Subgraph& subgraph, int32_t operation) {
  return absl::IsInvalidArgument(failure) ? FaultLabel(subgraph, operation)
                                          : OperationLabel(subgraph, operation);
}

}  // namespace

absl::StatusOr<Graph> Lower(const SubgraphFacts& facts, std::span<const int32_t> operations,
                            std::span<const LoweringInput> inputs, std::span<const int32_t> outputs,
                            std::shared_ptr<SizeTable> sizes) {
  GraphBuilder builder(facts, inputs, std::move(sizes));
  for (const int32_t index : operations) {
    const absl::Status status = builder.AddOperation(index);
    if (!status.ok()) return WithContext(status, LabelFor(status, facts.subgraph(), index));
  }
  return std::move(builder).Finish(outputs);
}

absl::StatusOr<Graph> Lower(const SubgraphFacts& facts, const SegmentOutline& outline,
                            std::span<const LoweringInput> inputs) {
  GraphBuilder builder(facts, inputs, nullptr);
  builder.Reserve(outline.operations.size());
  for (const int32_t index : outline.operations) {
    const absl::Status status = outline.IsArithmetic(index) ? AddArithmetic(facts, index, builder)
                                                            : builder.AddOperation(index);
    if (!status.ok()) return WithContext(status, LabelFor(status, facts.subgraph(), index));
  }
  return std::move(builder).Finish(outline.outputs);
}

absl::StatusOr<Graph> LowerStatic(const SubgraphFacts& facts, const SegmentOutline& outline) {
  std::vector<LoweringInput> inputs;
  for (const SegmentOutline::Input& input : outline.inputs) {
    const KnownOperand& known = facts.operands[input.operand].tensor;
    inputs.push_back({.operand = input.operand, .dimensions = known.dimensions});
  }
  return Lower(facts, outline, inputs);
}

Graph LowerUnresolved(const SubgraphFacts& facts, int32_t operation) {
  GraphBuilder builder(facts, {}, nullptr);
  builder.AddUnresolved(operation);
  return std::move(builder).Finish(facts.subgraph().operations[operation].outputs);
}

}  // namespace nnhal::driver
