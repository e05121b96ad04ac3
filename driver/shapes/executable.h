#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/passes/rewriter.h"
#include "driver/shapes/open_lowering.h"

namespace nnhal::driver {

// A segment whose shapes only a run supplies, lowered and optimized once for all of them.
// Specializing it fills in numbers, and runs no pass. Safe to specialize from many threads.
class Executable {
 public:
  // Fails as LowerOpen does.
  static absl::StatusOr<Executable> Create(const SubgraphFacts& facts,
                                           const SegmentOutline& outline, const PassTarget& target);

  // Only the bytes and scales of its constants may be replaced.
  Graph& graph() { return graph_; }
  const Graph& graph() const { return graph_; }

  // The graph for these inputs. Nothing if they are outside what the passes took for granted: a
  // tensor is empty or omitted, a forecast of a size fails, or the backend refuses a node. That is
  // also so if they are wrong.
  std::optional<Graph> Specialize(const SubgraphFacts& facts,
                                  std::span<const LoweringInput> inputs) const;

 private:
  struct OpenNode {
    int32_t index = 0;
    std::optional<int32_t> check;  // Of the operation that it still is.
  };

  explicit Executable(OpenGraph open);
  void DropUnusedTensors();

  Graph graph_;
  ShapeFunction function_;
  std::vector<OpenGraph::Pending> pending_;
  std::vector<bool> may_be_empty_;  // By tensor.
  std::vector<TensorId> open_tensors_;
  std::vector<OpenNode> open_nodes_;
};

}  // namespace nnhal::driver
