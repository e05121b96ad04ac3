// The function of two scalars with which a scatter or a sliding window combines elements.
#pragma once

#include <cstddef>
#include <string_view>

#include "client/import/tflite/node_lowering.h"
#include "hal/operations/general/positions.h"

namespace nnhal::tflite {

// The graph that the node names for it. It has two inputs and one output.
absl::StatusOr<const SourceGraph*> ReducerGraph(const NodeLowering& node);

// ADD, MUL, MAXIMUM or MINIMUM: what the builtin of that name does with the node's first input.
absl::StatusOr<OperationType> ReducerNamed(const NodeLowering& node, std::string_view builtin);

// The same for a graph that only applies such a builtin to its inputs.
absl::StatusOr<OperationType> ReducerOf(const NodeLowering& node, const SourceGraph& graph);

// Of one of those four.
ScatterReduction ScatterReductionOf(OperationType reducer);

// An input in a type that those four take. A boolean becomes 0 or 1.
OperandId ReducibleInput(NodeLowering& node, size_t i);

}  // namespace nnhal::tflite
