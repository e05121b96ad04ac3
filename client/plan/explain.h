#pragma once

#include "client/explanation.h"
#include "client/plan/plan.h"

namespace nnhal::plan {

// `placement` is the one that led to `plan`, or empty if none was needed.
absl::StatusOr<Explanation> Explain(const ValidatedModel& source, const Plan& plan,
                                    Placement placement, const PrepareOptions& options);

}  // namespace nnhal::plan
