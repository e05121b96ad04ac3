#include "service/calls/run_decoding.h"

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
