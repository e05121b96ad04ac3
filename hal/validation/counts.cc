#include "hal/validation/counts.h"

#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal {

absl::Status CheckLimits(const ModelCounts& counts) {
  const struct {
    const char* name;
    int64_t count;
    int64_t limit;
  } rows[] = {
      {"referenced subgraphs", counts.referenced_subgraphs, kMaxSubgraphs},
      {"operands", counts.operands, kMaxOperands},
      {"operations", counts.operations, kMaxOperations},
      {"inputs and outputs of operations", counts.operation_arguments, kMaxOperationArguments},
      {"pools", counts.pools, kMaxPools},
      {"extensions", counts.extensions, kMaxExtensions},
  };
  for (const auto& [name, count, limit] : rows) {
    if (count > limit) return InvalidArgument(count, " ", name, " are above the limit of ", limit);
  }
  return absl::OkStatus();
}

}  // namespace nnhal
