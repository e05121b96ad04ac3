// The driver takes a backend at its word. These are all that it relies on, so that a worker whose
// memory is corrupt can give wrong results, and can do no more. An error says what is wrong.
#pragma once

#include <span>

#include "hal/backend.h"

namespace nnhal::workers {

absl::Status CheckInfo(const BackendInfo& info);
absl::Status CheckCommands(std::span<const CommandInfo> commands, const Graph& graph);
absl::Status CheckNodeIndexes(std::span<const int32_t> indexes, const Graph& graph);
absl::Status CheckResolution(const ExtensionResolution& resolution, size_t outputs);

}  // namespace nnhal::workers
