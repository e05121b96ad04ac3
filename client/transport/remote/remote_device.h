#pragma once

#include <memory>

#include "client/transport/daemon_link.h"
#include "hal/device.h"

namespace nnhal::remote {

// One of a daemon's devices, as a Device. It checks the shapes that the daemon reports, so its
// callers can rely on them. Its models and buffers outlast a restart of the daemon or of its
// worker: the models are loaded from their origins and prepared again, and the buffers come back
// uninitialized.
std::shared_ptr<Device> CreateDevice(std::shared_ptr<DaemonLink> link, DeviceInfo info);

}  // namespace nnhal::remote
