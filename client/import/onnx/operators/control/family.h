// The files of the family, and what they share.
#pragma once

#include <span>

#include "client/import/common/control_flow.h"
#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

using importer::Operands;
using importer::Region;

std::span<const OperatorRule> BranchRules();
std::span<const OperatorRule> LoopRules();
std::span<const OperatorRule> ScanRules();
std::span<const OperatorRule> RecurrentRules();
std::span<const OperatorRule> SequenceRules();
std::span<const OperatorRule> OptionalRules();

// Lowers a graph from an attribute into the scope's own model, and gives its outputs.
absl::StatusOr<std::vector<Value>> CallGraph(const Scope& scope, const Graph& graph,
                                             std::span<const Value> inputs);

// It is an error unless each is a tensor.
absl::StatusOr<Operands> TensorsOf(std::span<const Value> values);

// The one element of a condition, as a tensor of rank 0.
OperandId TruthOf(Emitter& to, OperandId condition);
std::optional<bool> KnownTruth(const Emitter& to, OperandId truth);
OperandId Truth(Emitter& to, bool value);

OperandId Reverse(Emitter& to, OperandId x);  // Along the first axis.

// Joins tensors of one shape along a new axis. There is at least one.
OperandId Stack(Emitter& to, const Operands& parts, int axis);

}  // namespace nnhal::onnx
