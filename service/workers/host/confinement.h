// What a worker gives up before it loads any code that is not ours. docs/workers.md explains it.
#pragma once

#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "service/workers/wire/control.h"

namespace nnhal::workers {

// The system calls that fail with EPERM in a worker, unless its Confinement allows them.
std::span<const std::string_view> ForbiddenCalls();

// Whether this kernel can keep a worker from the secrets, and from the daemon's memory.
bool HasLandlock();

// Confines this process for good, and all that it starts. It must have only one thread.
absl::Status Confine(const Confinement& confinement);

}  // namespace nnhal::workers
