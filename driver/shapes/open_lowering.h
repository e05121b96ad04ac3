#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/compile/segment_outline.h"
#include "driver/shapes/shape_function.h"

namespace nnhal::driver {

// A segment's graph for all runs, in which the sizes that they supply are open.
struct OpenGraph {
  // A tensor that shape arithmetic makes a constant. Until then nothing writes it.
  struct Pending {
    TensorId tensor = kNoTensor;
    int32_t value = kNoValue;
  };

  Graph graph;
  ShapeFunction function;
  std::vector<Pending> pending;
  std::unordered_map<int32_t, int32_t> checks;  // By operation, for those with open sizes.
};

// Fails if a rank is unknown, or if an operation needs a size or a value that is open.
absl::StatusOr<OpenGraph> LowerOpen(const SubgraphFacts& facts, const SegmentOutline& outline);

}  // namespace nnhal::driver
