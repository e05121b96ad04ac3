// The composites of litert-torch whose names and attributes say all that they compute.
#pragma once

#include <vector>

#include "client/import/tflite/node_lowering.h"

namespace nnhal::tflite {

// The results of a composite that is known by name, in the very form that the node has. If there
// are none, the model is as it was, and the node's decomposition must stand in.
std::vector<OperandId> ApplyKnownComposite(NodeLowering& node);

// Whether the composite's decomposition shows that it does more than its name says.
bool HidesWeights(const Node& composite, const SourceGraph& decomposition);

}  // namespace nnhal::tflite
