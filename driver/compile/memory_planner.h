#pragma once

#include <span>

#include "hal/backend.h"

namespace nnhal::driver {

// Gives an address to every tensor that `commands` touch, and to their scratch space. The graph's
// inputs and outputs get slots of their own, and all else lies in one arena. With `reuse`, a block
// of the arena lives only from the first command that touches it to the last.
MemoryPlan PlanMemory(const Graph& graph, std::span<const CommandInfo> commands, bool reuse);

}  // namespace nnhal::driver
