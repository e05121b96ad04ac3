#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "hal/backend.h"
#include "hal/device.h"
#include "service/workers/worker_supervisor.h"

namespace nnhal::workers {

// Puts the driver over a backend.
using DeviceMaker = std::function<std::shared_ptr<Device>(std::shared_ptr<Backend>)>;

// One of the devices of `supervisor`. Each life of the worker gets a driver of its own, so no
// arena, import or weight of an earlier one is ever used again. The models and buffers of an
// earlier life fail with kDeadObject, on which a client makes them anew.
std::shared_ptr<Device> CreateWorkerDevice(std::shared_ptr<WorkerSupervisor> supervisor,
                                           int32_t index, DeviceMaker make_device);

}  // namespace nnhal::workers
