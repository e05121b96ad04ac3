#include <algorithm>

#include "hal/limits.h"
#include "hal/validation/counts.h"
#include "hal/validation/rules.h"

namespace nnhal::validation {

// A Memory has already proved its descriptor, size and protection.
absl::Status CheckPools(std::span<const std::shared_ptr<const Memory>> pools) {
  NNHAL_RETURN_IF_ERROR(CheckLimits({.pools = std::ssize(pools)}));
  for (size_t i = 0; i < pools.size(); ++i) {
    if (pools[i] == nullptr) return InvalidArgument("pool ", i, " has no memory");
  }
  return absl::OkStatus();
}

absl::Status CheckLocationFields(const DataLocation& location) {
  if (location.pool_index < 0) {
    return InvalidArgument("the pool index is negative: ", location.pool_index);
  }
  for (const auto& [name, value] :
       {std::pair("offset", location.offset), std::pair("length", location.length),
        std::pair("padding", location.padding)}) {
    if (value < 0 || value > kMaxOperandBytes) {
      return InvalidArgument("the ", name, " must be 0 to ", kMaxOperandBytes, ", got ", value);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckPoolIndex(const DataLocation& location, size_t pool_count) {
  if (static_cast<size_t>(location.pool_index) < pool_count) return absl::OkStatus();
  return InvalidArgument("there is no pool ", location.pool_index, " among ", pool_count);
}

absl::Status CheckLocationInPool(const DataLocation& location, OperandType type,
                                 const Memory& pool) {
  if (const int64_t end = location.offset + location.length + location.padding; end > pool.size()) {
    return InvalidArgument("bytes ", location.offset, " to ", end, " lie outside pool ",
                           location.pool_index, " of ", pool.size(), " bytes");
  }
  const int64_t alignment = std::max<int64_t>(ElementSize(type), 1);
  if (location.offset % alignment != 0 || pool.file_offset() % alignment != 0) {
    return InvalidArgument("offset ", location.offset, ", and the pool's own offset ",
                           pool.file_offset(), ", must be multiples of ", alignment, " for ", type);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::validation
