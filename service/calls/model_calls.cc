// The support query, the two ways to prepare, and the description of what was prepared.
#include <algorithm>

#include "hal/base/checkpoint.h"
#include "proto/call_codec.h"
#include "proto/description_codec.h"
#include "proto/features.h"
#include "service/cache/model_cache.h"
#include "service/calls/handlers.h"
#include "service/calls/lease_handles.h"
#include "service/monitoring/log.h"
#include "service/tenancy/heap.h"

namespace nnhal::service {
namespace {

absl::StatusOr<ValidatedModel> DecodeAndValidate(const v1::Model& message, const Lease& lease,
                                                 const Device& device) {
  NNHAL_ASSIGN_OR_RETURN(Model model, proto::Decode(message, HandlesOf(lease)));
  return ValidateModel(std::move(model), device.info().extensions);
}

std::string_view FeatureFor(const v1::Model& message) {
  return message.format_version() == proto::kModelFormatVersion ? features::kGeneralTensors : "";
}

}  // namespace

absl::Status Handlers::Load(Caller& caller, const Lease& lease, PrepareOptions options,
                            absl::FunctionRef<absl::Status(const PrepareOptions&)> work) const {
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  options.deadline = std::min(options.deadline, caller.deadline);
  options.cancellation = caller.cancellation.get_token();
  options.tenant = lease.tenant();
  const auto link = CancelWith(lease, caller);
  absl::Status status = loads_.Run(caller.peer, options, [&] { return work(options); });
  TrimHeapSoon();
  return status;
}

absl::StatusOr<uint64_t> Handlers::AddModel(Lease& lease, const Device& device,
                                            std::shared_ptr<const PreparedModel> prepared,
                                            std::optional<Priority> priority,
                                            std::string_view model_name,
                                            BootClock::time_point start, Charge count) const {
  const std::string& name = device.info().name;
  const std::chrono::nanoseconds elapsed = BootClock::now() - start;
  auto meter =
      std::make_shared<ModelMeter>(*std::ranges::find(meters_, name, &DeviceMeter::name), elapsed);
  NNHAL_ASSIGN_OR_RETURN(
      const uint64_t handle,
      lease.Add<const ServedModel>(std::make_shared<ServedModel>(std::move(prepared), priority,
                                                                 std::move(meter), model_name),
                                   std::move(count)));
  LogLine(LogLevel::kDebug, "model prepared",
          {{"client", lease.id()},
           {"model", handle},
           {"device", name},
           {"duration_us", elapsed / std::chrono::microseconds(1)}});
  return handle;
}

absl::Status Handlers::GetSupportedOperations(Caller& caller,
                                              const v1::GetSupportedOperationsRequest& request,
                                              v1::GetSupportedOperationsResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease,
                         UseLease(request.lease(), caller, FeatureFor(request.model())));
  NNHAL_ASSIGN_OR_RETURN(const Device* device, FindDevice(request.device()));
  return Load(caller, *lease, {}, [&](const PrepareOptions& options) -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const auto model, DecodeAndValidate(request.model(), *lease, *device));
    NNHAL_ASSIGN_OR_RETURN(const auto verdicts, device->GetSupportedOperations(model, options));
    for (const OperationSupport& verdict : verdicts) {
      Checkpoint(100);
      proto::Encode(verdict, *response.add_operations());
    }
    return absl::OkStatus();
  });
}

absl::Status Handlers::PrepareModel(Caller& caller, const v1::PrepareModelRequest& request,
                                    v1::PrepareModelResponse& response) const {
  const auto start = BootClock::now();
  NNHAL_ASSIGN_OR_RETURN(const auto lease,
                         UseLease(request.lease(), caller, FeatureFor(request.model())));
  NNHAL_ASSIGN_OR_RETURN(const Device* device, FindDevice(request.device()));
  const auto prepare = [&](const PrepareOptions& options) -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(Charge count, caller.peer.Take(Resource::kModels));
    NNHAL_ASSIGN_OR_RETURN(const auto model, DecodeAndValidate(request.model(), *lease, *device));

    // Files that cannot be used are no error.
    const absl::StatusOr<ModelCache> cache =
        ModelCache::Open(request.cache(), *lease, cache_key_, *device);
    NNHAL_ASSIGN_OR_RETURN(auto prepared, cache.ok() && !disabled_.contains(features::kCache)
                                              ? cache->Prepare(model, options)
                                              : device->Prepare(model, options));
    NNHAL_RETURN_IF_ERROR(CheckStillWanted(options));  // Or nobody would release it.
    NNHAL_ASSIGN_OR_RETURN(const uint64_t handle,
                           AddModel(*lease, *device, std::move(prepared), options.priority,
                                    request.name(), start, std::move(count)));
    response.set_model(handle);
    return absl::OkStatus();
  };
  return Load(caller, *lease, proto::DecodeOptions(request), prepare);
}

absl::Status Handlers::PrepareModelFromCache(Caller& caller,
                                             const v1::PrepareModelFromCacheRequest& request,
                                             v1::PrepareModelFromCacheResponse& response) const {
  const auto start = BootClock::now();
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller, features::kCache));
  NNHAL_ASSIGN_OR_RETURN(const Device* device, FindDevice(request.device()));
  const auto prepare = [&](const PrepareOptions& options) -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(Charge count, caller.peer.Take(Resource::kModels));
    NNHAL_ASSIGN_OR_RETURN(const ModelCache cache,
                           ModelCache::Open(request.cache(), *lease, cache_key_, *device));
    NNHAL_ASSIGN_OR_RETURN(auto prepared, cache.Load(options));
    NNHAL_RETURN_IF_ERROR(CheckStillWanted(options));  // Or nobody would release it.
    NNHAL_ASSIGN_OR_RETURN(const uint64_t handle,
                           AddModel(*lease, *device, std::move(prepared), std::nullopt,
                                    request.name(), start, std::move(count)));
    response.set_model(handle);
    return absl::OkStatus();
  };
  return Load(caller, *lease, {.deadline = proto::DecodeDeadline(request)}, prepare);
}

absl::Status Handlers::DescribeModel(Caller& caller, const v1::DescribeModelRequest& request,
                                     v1::DescribeModelResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller, features::kDescribe));
  NNHAL_ASSIGN_OR_RETURN(const auto model, lease->Find<const ServedModel>(request.model()));
  // A graph with open sizes may have to go through the passes for it.
  return Load(caller, *lease, {}, [&](const PrepareOptions& /*options*/) -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const ModelDescription description, model->prepared().Describe());
    proto::Encode(description, response);
    return absl::OkStatus();
  });
}

}  // namespace nnhal::service
