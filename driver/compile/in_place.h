// Finds the outputs of a graph that may lie over one of its inputs, as a decoder's new cache may
// over its old one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hal/backend.h"

namespace nnhal::driver {

inline constexpr int32_t kNoInput = -1;

// By output: the index of the input whose memory it may be bound to, or kNoInput. That takes a
// command which updates the one into the other, and is the last to read the input. The result is
// empty if no command updates anything.
std::vector<int32_t> FindUpdatedInputs(const Graph& graph, std::span<const CommandInfo> commands,
                                       const MemoryPlan& plan);

}  // namespace nnhal::driver
