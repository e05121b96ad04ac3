// The allocator's own memory, which is charged to nobody.
#pragma once

#include <cstdint>

namespace nnhal::service {

// Gives the heap's free pages back to the system, now or in a moment from another thread. The heap
// would otherwise stay as large as any client has ever made it.
void TrimHeap();
void TrimHeapSoon();

// Bounds what trimming cannot give back to a small part of `memory_bytes`. If `stack_bytes` is
// above 0, it also keeps threads from reserving much more than they use: see Capacity.
void ConfigureHeap(int64_t memory_bytes, int64_t stack_bytes);

}  // namespace nnhal::service
