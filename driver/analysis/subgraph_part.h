#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "hal/model.h"

namespace nnhal::driver {

// Operations of one subgraph that are planned and called as if they were all of it.
struct SubgraphPart {
  std::vector<int32_t> operations;  // In execution order.
  std::vector<int32_t> inputs;      // Operands: all that the operations read from outside, or more.
  std::vector<int32_t> outputs;     // Written by the operations, or constants.
};

inline SubgraphPart AllOf(const Subgraph& subgraph) {
  SubgraphPart part = {std::vector<int32_t>(subgraph.operations.size()), subgraph.inputs,
                       subgraph.outputs};
  std::iota(part.operations.begin(), part.operations.end(), 0);
  return part;
}

}  // namespace nnhal::driver
