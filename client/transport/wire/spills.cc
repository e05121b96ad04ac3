#include "client/transport/wire/spills.h"

#include "proto/call_codec.h"
#include "proto/features.h"

namespace nnhal::wire {

void EncodeOptions(const Connection& connection, const ExecuteOptions& options,
                   v1::ExecuteRequest& message) {
  proto::Encode(options, message);
  if (options.spill_outputs &&
      !(connection.Offers(features::kSpills) && connection.Offers(features::kPoolStreams))) {
    message.clear_spill_outputs();
  }
}

absl::Status FetchSpill(Connection& connection, const v1::ExecuteResponse& response,
                        ExecutionResult& result) {
  if (response.spill() == 0) return absl::OkStatus();
  const absl::StatusOr<std::shared_ptr<Memory>> memory =
      connection.ReadPool(response.spill(), response.spill_size());
  connection.Release(response.spill()).IgnoreError();  // If that fails, the daemon is gone.
  NNHAL_RETURN_IF_ERROR(memory.status());
  for (const v1::ExecuteResponse::Output& output : response.outputs()) {
    result.spills.push_back(output.too_small() ? Spill{*memory, output.spill_offset()} : Spill());
  }
  return absl::OkStatus();
}

}  // namespace nnhal::wire
