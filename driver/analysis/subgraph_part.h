#pragma once

#include <cstdint>
#include <vector>

namespace nnhal::driver {

// Operations of one subgraph that are planned and called as if they were all of it.
struct SubgraphPart {
  std::vector<int32_t> operations;  // In execution order.
  std::vector<int32_t> inputs;      // Operands: all that the operations read from outside, or more.
  std::vector<int32_t> outputs;     // Written by the operations, or constants.
};

}  // namespace nnhal::driver
