#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "hal/device.h"
#include "hal/limits.h"
#include "proto/tcp.h"
#include "service/cache/cache_key.h"
#include "service/monitoring/worker_report.h"
#include "service/rpc/listener.h"
#include "service/tenancy/policy.h"

namespace nnhal::service {

struct DaemonOptions {
  std::vector<std::string> listen;  // Each as unix:PATH or HOST:PORT.
  SocketAccess socket_access;
  TcpSecurity tcp;
  Policy policy;
  BudgetSettings budget;
  std::set<std::string, std::less<>> disabled_features;  // Of proto/features.h.
  std::filesystem::path state_folder = DefaultStateFolder();

  // For a private daemon: sockets that are already connected to its one client. The daemon stops
  // when the last in the list is closed.
  std::vector<int> inherited_sockets;

  std::chrono::seconds lease_idle_timeout = kLeaseIdleTimeout;

  std::string metrics_address;  // HOST:PORT, or empty for no metrics.
  std::string version;          // For reports.
  std::vector<WorkerReporter> workers;
};

// Finds what can be found wrong without listening anywhere.
absl::Status CheckOptions(const DaemonOptions& options);

// Serves `devices` until SIGTERM or SIGINT, lets calls in flight finish for a moment, and removes
// its sockets. It tells a service manager when it is ready. Returns the exit status for main.
int RunDaemon(const DaemonOptions& options, std::vector<std::shared_ptr<Device>> devices);

}  // namespace nnhal::service
