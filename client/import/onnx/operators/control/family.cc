#include "client/import/onnx/operators/control/family.h"

#include <utility>

namespace nnhal::onnx {

absl::StatusOr<std::vector<Value>> CallGraph(const Scope& scope, const Graph& graph,
                                             std::span<const Value> inputs) {
  NNHAL_ASSIGN_OR_RETURN(Scope nested, scope.Nested());
  NNHAL_ASSIGN_OR_RETURN(std::vector<Value> outputs, nested.Call(graph, inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_given()) return InvalidArgument("output ", i, " of its graph has no value");
  }
  return outputs;
}

absl::StatusOr<Operands> TensorsOf(std::span<const Value> values) {
  Operands tensors;
  for (const Value& value : values) {
    if (value.sequence != nullptr) return InvalidArgument("its body gives a sequence for a tensor");
    tensors.push_back(value.operand);
  }
  return tensors;
}

OperandId TruthOf(Emitter& to, OperandId condition) {
  const OperandInfo info = to.Info(condition);
  if (info.type != spec::kB8 || (IsFullyKnown(info) && info.element_count() != 1)) {
    return to.Fail(InvalidArgument("a condition must be one boolean, got ", info));
  }
  return to.Reshape(condition, {});
}

std::optional<bool> KnownTruth(const Emitter& to, OperandId truth) {
  const std::optional<std::vector<int64_t>> values = to.Integers(truth);
  return values ? std::optional(values->front() != 0) : std::nullopt;
}

OperandId Truth(Emitter& to, bool value) { return to.IntegerConstant(BoolTensor({}), {value}); }

OperandId Reverse(Emitter& to, OperandId x) {
  return to.Apply(OperationType::kReverse, {x, to.Vector({0})});
}

OperandId Stack(Emitter& to, const Operands& parts, int axis) {
  Operands rows;
  rows.reserve(parts.size());
  for (const OperandId part : parts) rows.push_back(WithNewAxis(to, part, axis));
  return to.Concatenate(std::move(rows), axis, to.Encoding(parts[0]));
}

Rules ControlOperators() {
  return Join({BranchRules(), LoopRules(), ScanRules(), RecurrentRules(), SequenceRules(),
               OptionalRules()});
}

}  // namespace nnhal::onnx
