// A complex tensor is held as a real one with a last axis of size 2: its real and imaginary parts.
#pragma once

#include "client/import/tflite/node_lowering.h"

namespace nnhal::tflite {

// Whether the node has a complex tensor that its operator's own lowering would take for a real one.
// Its indexes are valid.
bool MustBeLoweredByParts(const SourceGraph& graph, const Node& node);

// The lowering of such a node, if it is a move, a cast or a product.
absl::Status LowerByParts(NodeLowering& node);

struct ComplexParts {
  OperandId real;
  OperandId imaginary;
};

// Of an input, which must be complex.
ComplexParts PartsOf(NodeLowering& node, size_t i);

}  // namespace nnhal::tflite
