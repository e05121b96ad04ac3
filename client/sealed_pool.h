// Pools of constants. Their contents are final, so a daemon can digest and pack them in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/base/memory.h"

namespace nnhal {

// Writes to `file`, and can read back through `view` what it has written.
using PoolFiller = absl::FunctionRef<absl::Status(int file, std::span<const std::byte> view)>;

// A read-only pool of `size` bytes, which are zero until `fill` writes them.
absl::StatusOr<std::shared_ptr<const Memory>> MakeSealedPool(int64_t size, PoolFiller fill);

absl::StatusOr<std::shared_ptr<const Memory>> CopyToSealedPool(std::span<const std::byte> bytes);

// For a PoolFiller.
absl::Status WriteToPool(int file, int64_t offset, std::span<const std::byte> bytes);

}  // namespace nnhal
