#pragma once

#include <cstdint>
#include <iosfwd>

#include "hal/graph/graph.h"

namespace nnhal::driver {

struct Compression {
  static constexpr int32_t kOneScale = -1;
  static constexpr int32_t kColumns = 0;

  ElementType element = ElementType::kInt8;
  int32_t block_size = kColumns;  // Floats have no scales.
  bool has_zero_points = false;
};

std::ostream& operator<<(std::ostream& stream, const Compression& compression);

// Makes each MATMUL and GATHER of a constant matrix the compressed operation, with seeded weights
// whose real values are within about 1.
Graph Compressed(Graph graph, const Compression& compression);

}  // namespace nnhal::driver
