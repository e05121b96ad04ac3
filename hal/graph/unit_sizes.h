#pragma once

#include <algorithm>
#include <cstdint>

#include "hal/graph/graph.h"
#include "hal/model/size_table.h"
#include "hal/operations/parameter_sizes.h"

namespace nnhal {

// For Backend::PackAhead. The nodes no longer fit together, which does not matter to one that is
// planned on its own.
inline Graph WithOpenSizesOf1(Graph graph) {
  const auto close = [](int64_t& size) { size = IsOpen(size) ? 1 : size; };
  for (Tensor& tensor : graph.tensors) std::ranges::for_each(tensor.dimensions, close);
  for (Node& node : graph.nodes) ForEachSize(node.op, node.parameters, close);
  return graph;
}

}  // namespace nnhal
