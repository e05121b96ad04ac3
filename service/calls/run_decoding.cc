#include "service/calls/run_decoding.h"

#include <algorithm>
#include <utility>

#include "proto/call_codec.h"
#include "service/calls/lease_handles.h"

namespace nnhal::service {

absl::StatusOr<ReusableExecution> DecodeRun(const v1::ExecuteRequest& message, const Lease& lease,
                                            std::shared_ptr<const ServedModel> model,
                                            BytePools byte_pools) {
  ExecuteOptions options = proto::DecodeOptions(message);
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  for (const v1::Pool& pool : message.request().pools()) {
    if (byte_pools == BytePools::kRefused && (pool.has_data() || pool.has_zeros())) {
      return InvalidArgument("in a burst, fenced or reusable run, no pool may come as bytes");
    }
  }
  NNHAL_ASSIGN_OR_RETURN(Request decoded, proto::Decode(message.request(), HandlesOf(lease)));
  NNHAL_ASSIGN_OR_RETURN(ValidatedRequest request,
                         ValidateRequest(std::move(decoded), model->interface()));
  return ReusableExecution{std::move(model), std::move(request), std::move(options)};
}

absl::Status EncodeResult(const ExecutionResult& result, const ReusableExecution& run, Lease& lease,
                          v1::ExecuteResponse& message) {
  proto::Encode(result, run.request, run.model->interface(), message);
  // The driver puts all in one memory, which it has charged.
  const auto spill =
      std::ranges::find_if(result.spills, [](const Spill& each) { return each.memory != nullptr; });
  if (spill == result.spills.end()) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(Charge count, lease.owner().Take(Resource::kPools));
  NNHAL_ASSIGN_OR_RETURN(const uint64_t handle,
                         lease.Add<const Memory>(spill->memory, std::move(count)));
  message.set_spill(handle);
  message.set_spill_size(spill->memory->size());
  return absl::OkStatus();
}

int64_t EstimateBytes(const ReusableExecution& run) {
  constexpr int64_t kBytesPerItem = 256;
  const Hints& hints = run.options.hints;
  int64_t bytes =
      kBytesPerItem *
      (4 + std::ssize(run.request->inputs) + std::ssize(run.request->outputs) +
       std::ssize(run.request->pools) + std::ssize(hints.values) + std::ssize(hints.extensions));
  for (const Hint& hint : hints.values) bytes += std::ssize(hint.value);
  return bytes;
}

}  // namespace nnhal::service
