// What can be worked out before any run: shapes, constant values, and whether a backend can run
// each operation. The support query and Prepare share this, so they cannot disagree.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/subgraph_facts.h"
#include "hal/backend.h"
#include "hal/deadline.h"

namespace nnhal::driver {

struct ModelFacts {
  std::shared_ptr<const SubgraphFacts> main;
  std::vector<std::shared_ptr<const SubgraphFacts>> referenced;
};

// An operation with an illegal constant parameter, or an output declared with the wrong shape, is
// unsupported and not an error. Fails only if `deadline` passes.
absl::StatusOr<ModelFacts> AnalyzeModel(const ValidatedModel& model, const Backend& backend,
                                        Backend& folder, Deadline deadline);

// The reason for the first operation that is unsupported, or Ok.
absl::Status FirstRefusal(const SubgraphFacts& facts);

}  // namespace nnhal::driver
