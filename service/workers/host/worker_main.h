// The worker's side: a program that starts workers is started again as each of them.
//
//   int main(int argc, char** argv) {
//     RunWorkerIfAsked(argc, argv, LoadBackends);
//     ...
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/backend.h"
#include "service/monitoring/log.h"

namespace nnhal::workers {

using Backends = std::vector<std::shared_ptr<Backend>>;
using Logger = std::function<void(service::LogLevel, const std::string&)>;

// Gets WorkerOptions::arguments, and a way to the daemon's log that any thread may use.
using Loader =
    std::function<absl::StatusOr<Backends>(const std::vector<std::string>&, const Logger&)>;

// If this process was started as a worker, confines it, serves what `load` gives, and never
// returns. It must be called before any thread is started.
void RunWorkerIfAsked(int argc, char** argv, const Loader& load);

}  // namespace nnhal::workers
