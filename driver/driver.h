#pragma once

#include <memory>

#include "driver/weights/sharing.h"
#include "hal/backend.h"
#include "hal/device.h"

namespace nnhal::driver {

// The one implementation of Device: it lowers and optimizes validated models, plans their memory,
// has `backend` compile them, and schedules them on its queue. The driver has no kernels of its
// own, so constants are folded on `folder`.
std::shared_ptr<Device> CreateDevice(std::shared_ptr<Backend> backend,
                                     std::shared_ptr<Backend> folder, Sharing sharing = {});

// The info() of such a device.
DeviceInfo DescribeDevice(const BackendInfo& backend);

}  // namespace nnhal::driver
