#pragma once

#include <cstddef>
#include <span>

#include "hal/backend.h"
#include "hal/base/quota.h"

namespace nnhal::driver {

// Runs a graph that has no inputs, as it stands, on a backend that computes in the host's memory.
// It writes to `outputs`, and charges `memory` for all else that it takes. If the caller's work is
// abandoned meanwhile, it throws as a checkpoint does.
absl::Status Evaluate(const Graph& graph, Backend& backend,
                      std::span<const std::span<std::byte>> outputs, const Quota& memory = {});

}  // namespace nnhal::driver
