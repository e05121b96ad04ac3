// What daemons are doing. proto/nnhal/v1/status_service.proto describes each field.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace nnhal {

struct RunStatistics {
  int64_t runs = 0;
  int64_t failures = 0;
  int64_t queue_depth = 0;
  double mean_us = 0;
  double median_us = 0;
  double p99_us = 0;
};

struct DeviceStatus {
  std::string name;
  int64_t models = 0;
  RunStatistics statistics;
};

struct WorkerStatus {
  std::vector<std::string> devices;
  std::string state;
  int64_t restarts = 0;
  int32_t pid = 0;
  int64_t resident_bytes = 0;
  std::string last_failure;
};

struct QuotaStatus {
  std::string resource;
  int64_t used = 0;
  int64_t limit = 0;
};

struct AccountStatus {
  std::string name;
  std::vector<QuotaStatus> quotas;
};

struct ModelStatus {
  uint64_t handle = 0;
  std::string device;
  std::string priority;
  std::string signature;
  double prepare_ms = 0;
  RunStatistics statistics;
  std::string name;  // May hold any bytes.
  int64_t own_bytes = 0;
  int64_t shared_bytes = 0;
};

struct ClientStatus {
  uint64_t id = 0;
  std::string peer;
  std::string account;
  int32_t pid = 0;
  std::string program;  // May hold any bytes.
  double age_seconds = 0;
  int64_t pool_bytes = 0;
  int64_t model_count = 0;
  std::vector<ModelStatus> models;
  std::string command_line;  // May hold any bytes.
  int64_t own_bytes = 0;
  int64_t shared_bytes = 0;
};

struct DaemonStatus {
  std::string address;
  std::string version;
  double uptime_seconds = 0;
  bool shows_all = false;
  int64_t resident_bytes = 0;
  int64_t client_count = 0;
  std::vector<DeviceStatus> devices;
  std::vector<AccountStatus> accounts;
  std::vector<ClientStatus> clients;
  std::vector<WorkerStatus> workers;
};

// Asks the daemons that Client::Connect would use, but opens no lease and starts no private daemon.
// If none answers, the error says why.
absl::StatusOr<std::vector<DaemonStatus>> GetDaemonStatus(const ClientOptions& options = {});

}  // namespace nnhal
