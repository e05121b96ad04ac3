// The rewrite of uint8 into int8. A stored value and its zero point both drop by 128, so the real
// value stays the same. In a byte, that flips the top bit.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "hal/graph/graph.h"

namespace nnhal::driver {

inline bool IsUint8(const TensorType& type) { return type.IsQuantizedAs(ElementType::kUint8); }

// Turns either kind of value into the other.
void FlipSigns(std::span<std::byte> values);

// Puts a node after each uint8 input of the graph and before each uint8 output, to mark where the
// driver converts. Those of the inputs come before all other nodes, and the rest after them.
void AddSignFlips(Graph& graph);
bool IsSignFlip(const Node& node);

// The graph between its sign flips, with no uint8 left. Its tensors keep their ids. It
// refuses the operations that would change their meaning.
absl::StatusOr<Graph> SignedGraph(Graph graph);

}  // namespace nnhal::driver
