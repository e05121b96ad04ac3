// What each call of nnhal.v1.DeviceService does, apart from how it arrived.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "hal/device.h"
#include "nnhal/v1/device_service.pb.h"
#include "service/lease_table.h"

namespace nnhal::service {

struct Caller {
  uid_t user = 0;  // As the kernel vouches for it.
  Deadline deadline = kNoDeadline;
};

// Validates everything, whatever the client may have checked. Thread-safe.
class Handlers {
 public:
  Handlers(std::vector<std::shared_ptr<Device>> devices, LeaseTable& leases)
      : devices_(std::move(devices)), leases_(leases) {}

  absl::Status GetCapabilities(const Caller& caller, const v1::GetCapabilitiesRequest& request,
                               v1::GetCapabilitiesResponse& response) const;
  absl::Status OpenLease(const Caller& caller, const v1::OpenLeaseRequest& request,
                         v1::OpenLeaseResponse& response) const;
  absl::Status CloseLease(const Caller& caller, const v1::CloseLeaseRequest& request,
                          v1::CloseLeaseResponse& response) const;
  absl::Status GetSupportedOperations(const Caller& caller,
                                      const v1::GetSupportedOperationsRequest& request,
                                      v1::GetSupportedOperationsResponse& response) const;
  absl::Status PrepareModel(const Caller& caller, const v1::PrepareModelRequest& request,
                            v1::PrepareModelResponse& response) const;
  absl::Status Execute(const Caller& caller, const v1::ExecuteRequest& request,
                       v1::ExecuteResponse& response) const;
  absl::Status Release(const Caller& caller, const v1::ReleaseRequest& request,
                       v1::ReleaseResponse& response) const;

 private:
  absl::StatusOr<const Device*> FindDevice(const std::string& name) const;

  const std::vector<std::shared_ptr<Device>> devices_;
  LeaseTable& leases_;
};

}  // namespace nnhal::service
