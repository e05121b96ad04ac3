// Places blocks of memory in one arena, so that those which are never alive together can share.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace nnhal {

struct ArenaBlock {
  int64_t size = 0;
  int32_t first_step = 0;  // It is alive during both of these steps, and all between.
  int32_t last_step = 0;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;  // By block. Multiples of kPreferredAlignment.
  int64_t size = 0;
};

// Best fit, in order of birth. Takes O(n log n) time, since a client chooses n.
ArenaLayout PackArena(std::span<const ArenaBlock> blocks);

}  // namespace nnhal
