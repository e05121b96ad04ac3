#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace nnhal {

// How many there are of each thing in a model, over all its subgraphs.
struct ModelCounts {
  int64_t referenced_subgraphs = 0;
  int64_t operands = 0;
  int64_t operations = 0;
  int64_t operation_arguments = 0;
  int64_t pools = 0;
  int64_t extensions = 0;
};

// InvalidArgument if a count is past its limit in hal/limits.h.
absl::Status CheckLimits(const ModelCounts& counts);

}  // namespace nnhal
