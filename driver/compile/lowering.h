// From a run of a subgraph's operations to a Graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/analysis/subgraph_facts.h"
#include "driver/compile/segment_outline.h"
#include "hal/graph/graph.h"

namespace nnhal::driver {

// An operand that comes from outside the operations, with all about it that a graph depends on.
struct LoweringInput {
  int32_t operand = 0;
  bool omitted = false;
  Dimensions dimensions;
  std::vector<std::byte> value;  // Only if some operation takes it as a parameter.

  bool operator==(const LoweringInput&) const = default;
};

// The graph's inputs and outputs are `inputs` and `outputs`, in order. If the last operation counts
// its rows, that count is one more output. Every parameter must be a constant or among `inputs`,
// and no operation may be control flow. `sizes` is needed if an input has open sizes.
absl::StatusOr<Graph> Lower(const SubgraphFacts& facts, std::span<const int32_t> operations,
                            std::span<const LoweringInput> inputs, std::span<const int32_t> outputs,
                            std::shared_ptr<SizeTable> sizes = nullptr);

// The same for a segment, whose shape arithmetic it evaluates.
absl::StatusOr<Graph> Lower(const SubgraphFacts& facts, const SegmentOutline& outline,
                            std::span<const LoweringInput> inputs);

// For a segment whose operations are all resolved.
absl::StatusOr<Graph> LowerStatic(const SubgraphFacts& facts, const SegmentOutline& outline);

// An operation that must wait for a run, alone and as Backend::SupportsUnresolved takes it.
Graph LowerUnresolved(const SubgraphFacts& facts, int32_t operation);

}  // namespace nnhal::driver
