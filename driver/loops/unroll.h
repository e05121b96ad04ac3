#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hal/graph/graph.h"

namespace nnhal::driver::loops {

// An input or output of the graph of one pass.
struct Port {
  bool moves = false;   // It is another piece of memory in each pass.
  int32_t fed_by = -1;  // For an input that is carried: the output of the pass before.
};

struct UnrolledGraph {
  // What one of `graph`'s inputs or outputs stands for. Ports count the inputs, then the outputs.
  struct Source {
    int32_t port = 0;
    int64_t pass = 0;
  };

  Graph graph;
  std::vector<Source> sources;
};

// `passes` copies of `pass`, one after the other. Only the last writes the outputs that do not
// move.
UnrolledGraph Unroll(const Graph& pass, std::span<const Port> ports, int64_t passes);

}  // namespace nnhal::driver::loops
