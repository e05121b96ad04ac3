// What each call of nnhal.v1.DeviceService does, apart from how it arrived. The calls on models,
// on runs and on memory each have a source file of their own.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "hal/device.h"
#include "nnhal/v1/device_service.pb.h"
#include "proto/calls.h"
#include "service/cache/cache_key.h"
#include "service/calls/load_queue.h"
#include "service/tenancy/lease_table.h"

namespace nnhal::service {

struct Caller {
  Peer peer;
  Deadline deadline = kNoDeadline;
  std::stop_source cancellation;  // Stopped when the caller goes away.
};

// Validates everything, whatever the client may have checked. Thread-safe.
class Handlers {
 public:
  // `disabled` holds names from proto/features.h.
  Handlers(std::vector<std::shared_ptr<Device>> devices, LeaseTable& leases, CacheKey& cache_key,
           std::set<std::string, std::less<>> disabled = {});

  // One for each device.
  const std::vector<std::shared_ptr<DeviceMeter>>& meters() const { return meters_; }

#define NNHAL_DECLARE(Call)                                           \
  absl::Status Call(Caller& caller, const v1::Call##Request& request, \
                    v1::Call##Response& response) const;
  NNHAL_UNARY_CALLS(NNHAL_DECLARE)
#undef NNHAL_DECLARE

  // The streaming calls. `hold` returns when the client has gone. `receive` and `send` pass one
  // message, and return false at the end of the stream.
  absl::Status HoldLease(Caller& caller, const v1::HoldLeaseRequest& request,
                         const std::function<void()>& hold) const;
  absl::Status WritePool(Caller& caller,
                         const std::function<bool(v1::WritePoolRequest&)>& receive) const;
  absl::Status ReadPool(Caller& caller, const v1::ReadPoolRequest& request,
                        const std::function<bool(const v1::ReadPoolResponse&)>& send) const;

 private:
  // Until it is destroyed, the end of `lease` cancels the caller's work too.
  static auto CancelWith(const Lease& lease, Caller& caller) {
    return std::stop_callback(lease.ended(), [&caller] { caller.cancellation.request_stop(); });
  }

  // Also fails if the call belongs to a `feature` that is disabled.
  absl::StatusOr<std::shared_ptr<Lease>> UseLease(const std::string& id, const Caller& caller,
                                                  std::string_view feature = "") const;
  absl::StatusOr<const Device*> FindDevice(const std::string& name) const;

  // Does `work` when it is its turn, and gives it `options` with what only the daemon can say.
  absl::Status Load(Caller& caller, const Lease& lease, PrepareOptions options,
                    absl::FunctionRef<absl::Status(const PrepareOptions&)> work) const;

  // For a model that `device` began to prepare at `start`. Returns its handle.
  absl::StatusOr<uint64_t> AddModel(Lease& lease, const Device& device,
                                    std::shared_ptr<const PreparedModel> prepared,
                                    std::optional<Priority> priority, std::string_view model_name,
                                    BootClock::time_point start, Charge count) const;

  const std::vector<std::shared_ptr<Device>> devices_;
  std::vector<std::shared_ptr<DeviceMeter>> meters_;
  mutable LoadQueue loads_;
  LeaseTable& leases_;
  CacheKey& cache_key_;
  const std::set<std::string, std::less<>> disabled_;
};

}  // namespace nnhal::service
