#include "service/handlers.h"

#include <algorithm>

#include "hal/status.h"
#include "proto/call_codec.h"
#include "proto/model_codec.h"

namespace nnhal::service {
namespace {

proto::HandleToPool PoolsOf(const Lease& lease) {
  return [&lease](uint64_t handle) { return lease.FindPool(handle); };
}

absl::StatusOr<ValidatedModel> DecodeAndValidate(const v1::Model& message, const Lease& lease) {
  NNHAL_ASSIGN_OR_RETURN(Model model, proto::Decode(message, PoolsOf(lease)));
  return ValidateModel(std::move(model));
}

}  // namespace

absl::StatusOr<const Device*> Handlers::FindDevice(const std::string& name) const {
  std::string names;
  for (const std::shared_ptr<Device>& device : devices_) {
    if (device->info().name == name) return device.get();
    names += (names.empty() ? "" : ", ") + device->info().name;
  }
  return InvalidArgument("there is no device ", Quoted(name), "; this daemon has ", names);
}

absl::Status Handlers::GetCapabilities(const Caller& /*caller*/,
                                       const v1::GetCapabilitiesRequest& /*request*/,
                                       v1::GetCapabilitiesResponse& response) const {
  for (const auto& device : devices_) proto::Encode(device->info(), *response.add_devices());
  return absl::OkStatus();
}

absl::Status Handlers::OpenLease(const Caller& caller, const v1::OpenLeaseRequest& /*request*/,
                                 v1::OpenLeaseResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(*response.mutable_lease(), leases_.Open(caller.user));
  response.set_idle_timeout_seconds(static_cast<int32_t>(leases_.idle_timeout().count()));
  return absl::OkStatus();
}

absl::Status Handlers::CloseLease(const Caller& caller, const v1::CloseLeaseRequest& request,
                                  v1::CloseLeaseResponse& /*response*/) const {
  return leases_.Close(request.lease(), caller.user);
}

absl::Status Handlers::GetSupportedOperations(const Caller& caller,
                                              const v1::GetSupportedOperationsRequest& request,
                                              v1::GetSupportedOperationsResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, leases_.Use(request.lease(), caller.user));
  NNHAL_ASSIGN_OR_RETURN(const Device* device, FindDevice(request.device()));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, DecodeAndValidate(request.model(), *lease));
  NNHAL_ASSIGN_OR_RETURN(const auto verdicts, device->GetSupportedOperations(model));
  for (const auto& [supported, reason] : verdicts) {
    v1::GetSupportedOperationsResponse::Verdict& verdict = *response.add_operations();
    verdict.set_supported(supported);
    verdict.set_reason(reason);
  }
  return absl::OkStatus();
}

absl::Status Handlers::PrepareModel(const Caller& caller, const v1::PrepareModelRequest& request,
                                    v1::PrepareModelResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, leases_.Use(request.lease(), caller.user));
  NNHAL_ASSIGN_OR_RETURN(const Device* device, FindDevice(request.device()));
  PrepareOptions options = proto::DecodeOptions(request);
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  options.deadline = std::min(options.deadline, caller.deadline);
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, DecodeAndValidate(request.model(), *lease));
  NNHAL_ASSIGN_OR_RETURN(auto prepared, device->Prepare(model, options));
  NNHAL_ASSIGN_OR_RETURN(const uint64_t handle, lease->Add(std::move(prepared)));
  response.set_model(handle);
  return absl::OkStatus();
}

absl::Status Handlers::Execute(const Caller& caller, const v1::ExecuteRequest& request,
                               v1::ExecuteResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, leases_.Use(request.lease(), caller.user));
  NNHAL_ASSIGN_OR_RETURN(const auto model, lease->FindModel(request.model()));
  ExecuteOptions options = proto::DecodeOptions(request);
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  options.deadline = std::min(options.deadline, caller.deadline);
  options.cancellation = lease->ended();
  NNHAL_ASSIGN_OR_RETURN(Request decoded, proto::Decode(request.request(), PoolsOf(*lease)));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedRequest validated,
                         ValidateRequest(std::move(decoded), model->interface()));
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, model->Execute(validated, options));
  proto::Encode(result, validated, model->interface(), response);
  return absl::OkStatus();
}

absl::Status Handlers::Release(const Caller& caller, const v1::ReleaseRequest& request,
                               v1::ReleaseResponse& /*response*/) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, leases_.Use(request.lease(), caller.user));
  return lease->Release(request.handle());
}

}  // namespace nnhal::service
