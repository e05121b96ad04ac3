#pragma once

#include <memory>

#include "hal/backend.h"

namespace nnhal::driver {

// Stands before a backend that asks for Optimizations::uint8_as_int8. It shows that backend signed
// graphs, and carries out their sign flips on the host, through the backend's buffers.
std::shared_ptr<Backend> WithUint8(std::shared_ptr<Backend> backend);

}  // namespace nnhal::driver
