// The calls on the daemon as a whole, and on leases.
#include "service/calls/handlers.h"

#include "hal/base/status.h"
#include "hal/operations/table.h"
#include "proto/call_codec.h"
#include "proto/features.h"
#include "service/cache/model_cache.h"
#include "service/tenancy/heap.h"

namespace nnhal::service {

Handlers::Handlers(std::vector<std::shared_ptr<Device>> devices, LeaseTable& leases,
                   CacheKey& cache_key, std::set<std::string, std::less<>> disabled)
    : devices_(std::move(devices)),
      leases_(leases),
      cache_key_(cache_key),
      disabled_(std::move(disabled)) {
  for (const std::shared_ptr<Device>& device : devices_) {
    meters_.push_back(std::make_shared<DeviceMeter>(device->info().name));
  }
}

absl::StatusOr<std::shared_ptr<Lease>> Handlers::UseLease(const std::string& id,
                                                          const Caller& caller,
                                                          std::string_view feature) const {
  if (disabled_.contains(feature)) return Unsupported("this daemon does not offer ", feature);
  return leases_.Use(id, caller.peer);
}

absl::StatusOr<const Device*> Handlers::FindDevice(const std::string& name) const {
  std::string names;
  for (const std::shared_ptr<Device>& device : devices_) {
    if (device->info().name == name) return device.get();
    names += (names.empty() ? "" : ", ") + device->info().name;
  }
  return InvalidArgument("there is no device ", Quoted(name), "; this daemon has ", names);
}

absl::Status Handlers::GetCapabilities(Caller& /*caller*/,
                                       const v1::GetCapabilitiesRequest& /*request*/,
                                       v1::GetCapabilitiesResponse& response) const {
  for (const auto& device : devices_) {
    DeviceInfo info = device->info();
    info.model_cache_files = info.data_cache_files =
        disabled_.contains(features::kCache) ? 0 : ModelCache::kFilesOfEachKind;
    proto::Encode(info, *response.add_devices());
  }
  response.set_protocol_version(kProtocolVersion);
  response.set_oldest_protocol_version(kOldestProtocolVersion);
  for (const std::string_view feature : features::kAll) {
    if (!disabled_.contains(feature)) response.add_features(std::string(feature));
  }
  response.set_operation_type_count(static_cast<int32_t>(NnapiOperations().size()));
  return absl::OkStatus();
}

absl::Status Handlers::OpenLease(Caller& caller, const v1::OpenLeaseRequest& request,
                                 v1::OpenLeaseResponse& response) const {
  Peer owner = caller.peer;
  owner.command_line = request.command_line().substr(0, kMaxNameBytes);
  NNHAL_ASSIGN_OR_RETURN(*response.mutable_lease(), leases_.Open(owner));
  response.set_idle_timeout_seconds(static_cast<int32_t>(leases_.idle_timeout().count()));
  return absl::OkStatus();
}

absl::Status Handlers::CloseLease(Caller& caller, const v1::CloseLeaseRequest& request,
                                  v1::CloseLeaseResponse& /*response*/) const {
  return leases_.Close(request.lease(), caller.peer);
}

absl::Status Handlers::HoldLease(Caller& caller, const v1::HoldLeaseRequest& request,
                                 const std::function<void()>& hold) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller));
  hold();
  leases_.Close(request.lease(), caller.peer).IgnoreError();  // It may be closed already.
  return absl::OkStatus();
}

absl::Status Handlers::Release(Caller& caller, const v1::ReleaseRequest& request,
                               v1::ReleaseResponse& /*response*/) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller));
  TrimHeapSoon();
  return lease->Release(request.handle());
}

}  // namespace nnhal::service
