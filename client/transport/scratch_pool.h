// Shared memory that this library owns, as opposed to its caller.
//
// When a run is given up, nothing can keep a stopped daemon from going on with it later. So such a
// run writes only to scratch pools, and the owner of one drops it if its Patience gave up.
#pragma once

#include <cstdint>
#include <memory>

#include "hal/base/memory.h"

namespace nnhal {

// The first call for a pool settles the answer.
inline bool IsScratchPool(const Memory& pool, bool if_new = false) {
  static const uint64_t key = UniqueId();
  return **pool.Attach<bool>(
      key, [&] { return absl::StatusOr<std::unique_ptr<bool>>(std::make_unique<bool>(if_new)); });
}

inline absl::StatusOr<std::shared_ptr<Memory>> CreateScratchPool(int64_t size) {
  absl::StatusOr<std::shared_ptr<Memory>> pool = Memory::CreateShared(size);
  if (pool.ok()) IsScratchPool(**pool, /*if_new=*/true);
  return pool;
}

}  // namespace nnhal
