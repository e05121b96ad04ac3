// What the service's calls carry besides a model, to and from the wire.
#pragma once

#include "absl/status/statusor.h"
#include "hal/device.h"
#include "nnhal/v1/device_service.pb.h"
#include "proto/model_codec.h"

namespace nnhal::proto {

// The trailing metadata that holds a failed call's ErrorStatus, in decimal.
inline constexpr char kErrorStatusKey[] = "nnhal-error-status";

void Encode(const DeviceInfo& info, v1::DeviceInfo& message);
DeviceInfo Decode(const v1::DeviceInfo& message);

void Encode(const PrepareOptions& options, v1::PrepareModelRequest& message);
PrepareOptions DecodeOptions(const v1::PrepareModelRequest& message);

void Encode(const ExecuteOptions& options, v1::ExecuteRequest& message);
ExecuteOptions DecodeOptions(const v1::ExecuteRequest& message);

absl::Status Encode(const Request& request, const PoolToHandle& to_handle, v1::Request& message);
absl::StatusOr<Request> Decode(const v1::Request& message, const HandleToPool& to_pool);

// Outputs in private pools travel with the result. Decoding puts them into the pools of `request`.
void Encode(const ExecutionResult& result, const ValidatedRequest& request,
            const ModelInterface& interface, v1::ExecuteResponse& message);
absl::StatusOr<ExecutionResult> Decode(const v1::ExecuteResponse& message, const Request& request);

}  // namespace nnhal::proto
