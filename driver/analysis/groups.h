// Support after the passes. A backend may refuse an operation as the model has it, and yet take
// what the passes make of it: a float ADD between a DEQUANTIZE and a QUANTIZE, say, or an NCHW
// layer.
#pragma once

#include "driver/analysis/subgraph_facts.h"

namespace nnhal::driver {

// Marks each refused operation as supported if it is part of a group that the backend takes when it
// gets no more than that group. Every operation has had its own verdict.
void FindSupportedGroups(SubgraphFacts& facts);

}  // namespace nnhal::driver
