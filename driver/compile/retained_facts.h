#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "driver/analysis/subgraph_facts.h"
#include "driver/weights/model_weights.h"

namespace nnhal::driver {

// The facts of a subgraph as the segments that compile at run time keep them: without the client's
// pools, and with only the constants that those segments read, in the device's shared copies.
class RetainedFacts {
 public:
  // Both outlive this, but not its result.
  RetainedFacts(const SubgraphFacts& facts, ModelWeights& weights)
      : source_(facts), weights_(weights) {}

  // Keeps what `operations` need. If they have a `graph`, its constants are retained too. The
  // result is the same for all calls, and must not be read before the last.
  absl::StatusOr<std::shared_ptr<const SubgraphFacts>> Add(std::span<const int32_t> operations,
                                                           Graph* graph);

 private:
  const SubgraphFacts& source_;
  ModelWeights& weights_;
  std::shared_ptr<SubgraphFacts> kept_;
};

}  // namespace nnhal::driver
