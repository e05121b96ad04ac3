// The test program is also its own workers.
#pragma once

#include <memory>
#include <string>

#include "hal/device.h"
#include "service/workers/worker_supervisor.h"

namespace nnhal::workers {

// A device in a new worker. Its backend is the reference, changed as `kind` says:
//
//   reference   not at all
//   discrete    its memory cannot be mapped, and its own thread signals its fences
//   queued      it has two queues, leaves its work to Completion::Finish, and packs lazily
//   lost        it loses its device in each submission
//   wild        it lists a command that writes a tensor which the graph lacks
//   scribbling  it fills all memory that it shares with the daemon with noise, in each submission
struct Hosted {
  explicit Hosted(const std::string& kind);

  // Kills the worker, and returns once the daemon knows.
  void Crash() const;

  std::shared_ptr<WorkerSupervisor> supervisor;
  std::shared_ptr<Device> device;
};

}  // namespace nnhal::workers
