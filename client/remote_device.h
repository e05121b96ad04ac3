#pragma once

#include <memory>

#include "client/connection.h"
#include "hal/device.h"

namespace nnhal {

// One of the devices that `connection` lists, as a Device. It checks the shapes that the daemon
// reports, so its callers can rely on them.
std::shared_ptr<Device> CreateRemoteDevice(std::shared_ptr<Connection> connection, DeviceInfo info);

}  // namespace nnhal
