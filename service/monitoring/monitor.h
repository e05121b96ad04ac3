#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nnhal/v1/status_service.pb.h"
#include "proto/calls.h"
#include "service/monitoring/log.h"
#include "service/monitoring/meters.h"
#include "service/monitoring/worker_report.h"
#include "service/tenancy/lease_table.h"

namespace nnhal::service {

#define NNHAL_NAME(Call) #Call,
inline constexpr std::string_view kCallNames[] = {"GetStatus", "HoldLease", "ReadPool", "WritePool",
                                                  NNHAL_UNARY_CALLS(NNHAL_NAME)};
#undef NNHAL_NAME

// One of those.
struct CallType {
  consteval CallType(const char* name) {
    while (kCallNames[index] != name) ++index;
  }
  std::string_view name() const { return kCallNames[index]; }

  size_t index = 0;
};

// The daemon as its operator sees it. What it is given outlives it. Thread-safe.
class Monitor {
 public:
  Monitor(std::string version, std::vector<std::shared_ptr<DeviceMeter>> devices,
          const LeaseTable& leases, const Accounts& accounts,
          std::vector<WorkerReporter> workers = {})
      : version_(std::move(version)),
        devices_(std::move(devices)),
        leases_(leases),
        accounts_(accounts),
        workers_(std::move(workers)) {}

  // Counts a gRPC call that has ended, and logs it if it failed.
  void NoteCall(CallType call, const Peer& peer, const absl::Status& outcome);

  // As much as `viewer` may know.
  v1::GetStatusResponse Report(const Peer& viewer) const;

  const std::string& version() const { return version_; }
  std::span<const std::shared_ptr<DeviceMeter>> devices() const { return devices_; }
  std::span<const WorkerReporter> workers() const { return workers_; }
  int64_t calls(size_t call, size_t code) const { return calls_[call][code]; }
  int64_t TotalUse(Resource resource) const;
  const Budget& budget() const { return accounts_.budget(); }

 private:
  const std::string version_;
  const std::vector<std::shared_ptr<DeviceMeter>> devices_;
  const LeaseTable& leases_;
  const Accounts& accounts_;
  const std::vector<WorkerReporter> workers_;
  const BootClock::time_point started_ = BootClock::now();
  std::array<std::array<std::atomic<int64_t>, kStatusCodes>, std::size(kCallNames)> calls_ = {};
  OnceASecond quota_notices_;
};

}  // namespace nnhal::service
