#pragma once

#include "client/plan/plan.h"

namespace nnhal::plan {

// Places a block's temporaries and loop buffers in the arena, where those that are never alive in
// one wave share space, and finds memory for its boundary constants. The block has its steps and
// waves, and the blocks that it calls are in `plan` already.
absl::Status LayOutMemory(const ValidatedModel& source, const Plan& plan, Block& block);

}  // namespace nnhal::plan
