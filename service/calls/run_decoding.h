#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "nnhal/v1/device_service.pb.h"
#include "service/tenancy/lease.h"

namespace nnhal::service {

// Only a plain run has a response that can bring outputs back as bytes.
enum class BytePools : uint8_t { kAllowed, kRefused };

// Decodes and validates the request and the options of a run of `model`.
absl::StatusOr<ReusableExecution> DecodeRun(const v1::ExecuteRequest& message, const Lease& lease,
                                            std::shared_ptr<const ServedModel> model,
                                            BytePools byte_pools);

// The reply to a run. A spill joins `lease` as a pool, until the client has read and released it.
absl::Status EncodeResult(const ExecutionResult& result, const ReusableExecution& run, Lease& lease,
                          v1::ExecuteResponse& message);

// About how much memory it takes to keep that.
int64_t EstimateBytes(const ReusableExecution& run);

}  // namespace nnhal::service
