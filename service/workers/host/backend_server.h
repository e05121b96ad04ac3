#pragma once

#include <memory>
#include <span>

#include "hal/backend.h"
#include "service/workers/host/object_table.h"
#include "service/workers/wire/lane.h"

namespace nnhal::workers {

// Answers the daemon's calls on `lane` until that is closed. Any number of threads may do so, each
// on a lane of its own. If a backend has lost its device, this ends the process.
void ServeLane(Lane& lane, std::span<const std::shared_ptr<Backend>> backends,
               ObjectTable& objects);

}  // namespace nnhal::workers
