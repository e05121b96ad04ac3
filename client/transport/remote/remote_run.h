// Fenced runs as a client holds them.
#pragma once

#include <memory>
#include <optional>

#include "client/transport/connection.h"
#include "hal/device.h"
#include "hal/device/fenced_run.h"

namespace nnhal::remote {

// Takes over the handle that Connection::ExecuteFenced gave.
std::shared_ptr<FencedRun> CreateRun(std::shared_ptr<Connection> connection, Handle fence);

// The handle of `fence`, if it is a run at `connection`. Waiting on that takes no descriptor.
std::optional<Handle> HandleOfRun(const SyncFence& fence, const Connection& connection);

// For a run of `request` whose fences this process waits for. If the wait fails, driver buffers
// among the outputs must become uninitialized, which a run that is already late sees to.
FencedWork WorkOfThisProcess(const Request& request, decltype(FencedWork::run) run);

}  // namespace nnhal::remote
