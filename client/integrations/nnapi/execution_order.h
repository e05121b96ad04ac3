#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/model.h"

namespace nnhal::nnapi {

// Puts each operation after those whose results it reads, and otherwise keeps their order. Returns
// the old position of each. Operand indexes must be in range. Fails on a cycle.
absl::StatusOr<std::vector<int32_t>> SortIntoExecutionOrder(Subgraph& subgraph);

}  // namespace nnhal::nnapi
