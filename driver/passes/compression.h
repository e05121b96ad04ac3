// What the analysis shares with the pass that keeps weights compressed.
#pragma once

#include "hal/graph/graph.h"

namespace nnhal::driver {

// Of the nodes from a compressed constant to its reader: the one that decompresses it, and any
// reshapes and transposes.
inline constexpr int kLongestWeightChain = 8;

// Whether `node` only makes floats of a compressed constant.
bool Decompresses(const Node& node, const Tensor& input, const Tensor& output);

}  // namespace nnhal::driver
