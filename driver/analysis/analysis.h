// What can be worked out before any run: shapes, constant values, and whether a backend can run
// each operation. The support query and Prepare share this, so they cannot disagree.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/analysis/subgraph_facts.h"
#include "driver/loops/loop.h"
#include "hal/backend.h"
#include "hal/device/options.h"

namespace nnhal::driver {

struct ModelFacts {
  std::shared_ptr<const SubgraphFacts> main;
  std::vector<std::shared_ptr<const SubgraphFacts>> referenced;
  std::vector<std::shared_ptr<const loops::Loop>> loops;  // Inner ones first.
};

// An operation with an illegal constant parameter, or an output declared with the wrong shape, is
// unsupported and not an error. Fails only if it is cancelled, or the deadline passes.
absl::StatusOr<ModelFacts> AnalyzeModel(const ValidatedModel& model, const Backend& backend,
                                        const std::shared_ptr<Backend>& folder,
                                        const PrepareOptions& options);

// The place in the saved work for one `kind` of result of an operation. Null if none is kept.
std::vector<std::byte>* SavedFor(const PrepareOptions& options, std::string_view kind,
                                 int64_t subgraph, int32_t operation);

// The reason for the first operation that is unsupported, or Ok.
absl::Status FirstRefusal(const SubgraphFacts& facts);

}  // namespace nnhal::driver
