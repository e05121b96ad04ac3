#pragma once

#include <cstddef>
#include <span>

#include "hal/backend.h"

namespace nnhal::driver {

// Runs a graph that has no inputs, as it stands, and copies each of its outputs to `outputs`.
absl::Status Evaluate(const Graph& graph, Backend& backend,
                      std::span<const std::span<std::byte>> outputs);

}  // namespace nnhal::driver
