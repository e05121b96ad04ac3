// The rewrite of uint8 into int8. A stored value and its zero point both drop by 128, so the real
// value stays the same. In a byte, that flips the top bit.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "hal/graph/graph.h"

namespace nnhal::driver {

inline bool IsUint8(const OperandInfo& info) {
  return info.type == OperandType::kTensorQuant8Asymm;
}

// Turns either kind of value into the other.
void FlipSigns(std::span<std::byte> values);

// Any other type stays as it is.
OperandInfo AsInt8(OperandInfo info);

// Puts a node after each uint8 input of the graph and before each uint8 output, to mark where the
// driver converts. Those of the inputs come before all other nodes, and the rest after them.
void AddSignFlips(Graph& graph);
bool IsSignFlip(const Node& node);

// Refuses the operations that would change their meaning. `uses_uint8` covers outputs too.
absl::Status CheckRewritable(OperationType type, bool uses_uint8);

// Whether this is a quantized PAD_V2, whose value can be rewritten only if it is a constant. The
// HAL has a device take both forms of an operation or neither, so the signed one counts too.
bool PadsWithStoredValue(OperationType type, const OperandInfo& input);

// The graph between its sign flips, with no uint8 left. Its tensors keep their ids.
absl::StatusOr<Graph> SignedGraph(Graph graph);

}  // namespace nnhal::driver
