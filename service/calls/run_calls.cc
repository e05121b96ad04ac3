// Plain, reusable, fenced and burst runs.
#include <algorithm>

#include "proto/call_codec.h"
#include "proto/features.h"
#include "service/calls/burst_server.h"
#include "service/calls/handlers.h"
#include "service/calls/run_decoding.h"

namespace nnhal::service {
namespace {

// A fence's pipe, if it is exported.
constexpr int64_t kFenceDescriptors = 2;

// The run that `message` describes, or the reusable one that it names.
absl::StatusOr<std::shared_ptr<const ReusableExecution>> FindRun(const v1::ExecuteRequest& message,
                                                                 const Lease& lease,
                                                                 BytePools byte_pools) {
  if (message.execution() != 0) return lease.Find<const ReusableExecution>(message.execution());
  NNHAL_ASSIGN_OR_RETURN(auto model, lease.Find<const ServedModel>(message.model()));
  NNHAL_ASSIGN_OR_RETURN(auto run, DecodeRun(message, lease, std::move(model), byte_pools));
  return std::make_shared<const ReusableExecution>(std::move(run));
}

// Outputs in pools that came as bytes go back as bytes.
int64_t BytesInReply(const Request& request) {
  int64_t bytes = 0;
  for (const RequestArgument& output : request.outputs) {
    if (output.has_no_value) continue;
    const Memory* pool = request.pools[output.location.pool_index].memory.get();
    if (pool != nullptr && pool->fd() < 0) bytes += output.location.length;
  }
  return bytes;
}

absl::StatusOr<FenceOptions> DecodeFences(const v1::ExecuteFencedRequest& message,
                                          const Lease& lease) {
  FenceOptions fences;
  if (message.has_duration_ns() && message.duration_ns() != proto::kUnset) {
    fences.duration = std::chrono::nanoseconds(message.duration_ns());
  }
  for (const uint64_t handle : message.wait_for()) {
    NNHAL_ASSIGN_OR_RETURN(fences.wait_for.emplace_back(), lease.Find<const SyncFence>(handle));
    if (fences.wait_for.size() > kMaxWaitFences) break;
  }
  NNHAL_RETURN_IF_ERROR(ValidateOptions(fences));
  return fences;
}

}  // namespace

absl::Status Handlers::Execute(Caller& caller, const v1::ExecuteRequest& request,
                               v1::ExecuteResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller));
  NNHAL_ASSIGN_OR_RETURN(const Charge work, caller.peer.Take(Resource::kQueuedWork));
  NNHAL_ASSIGN_OR_RETURN(const auto run, FindRun(request, *lease, BytePools::kAllowed));
  NNHAL_ASSIGN_OR_RETURN(const Charge copies,
                         caller.peer.Take(Resource::kMemory, BytesInReply(*run->request)));
  ExecuteOptions options = run->options;
  options.deadline = std::min(proto::DecodeDeadline(request), caller.deadline);
  options.cancellation = caller.cancellation.get_token();
  const auto link = CancelWith(*lease, caller);
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, run->model->Execute(run->request, options));
  // Nobody would release the spill of a caller that has gone.
  if (options.cancellation.stop_requested()) return absl::CancelledError("it was cancelled");
  return EncodeResult(result, *run, *lease, response);
}

absl::Status Handlers::CreateExecution(Caller& caller, const v1::CreateExecutionRequest& request,
                                       v1::CreateExecutionResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease,
                         UseLease(request.run().lease(), caller, features::kReusable));
  NNHAL_ASSIGN_OR_RETURN(auto run, FindRun(request.run(), *lease, BytePools::kRefused));
  NNHAL_ASSIGN_OR_RETURN(Charge bytes, caller.peer.Take(Resource::kMemory, EstimateBytes(*run)));
  NNHAL_ASSIGN_OR_RETURN(const uint64_t handle,
                         lease->Add<const ReusableExecution>(std::move(run), std::move(bytes)));
  response.set_execution(handle);
  return absl::OkStatus();
}

absl::Status Handlers::ExecuteFenced(Caller& caller, const v1::ExecuteFencedRequest& request,
                                     v1::ExecuteFencedResponse& response) const {
  const Peer& peer = caller.peer;
  NNHAL_ASSIGN_OR_RETURN(const auto lease,
                         UseLease(request.run().lease(), caller, features::kFences));
  NNHAL_ASSIGN_OR_RETURN(Charge work, peer.Take(Resource::kQueuedWork));
  NNHAL_ASSIGN_OR_RETURN(const auto run, FindRun(request.run(), *lease, BytePools::kRefused));
  NNHAL_ASSIGN_OR_RETURN(FenceOptions fences, DecodeFences(request, *lease));
  NNHAL_ASSIGN_OR_RETURN(Charge bytes, peer.Take(Resource::kMemory, EstimateBytes(*run)));
  NNHAL_ASSIGN_OR_RETURN(Charge waits,
                         peer.Take(Resource::kDescriptors, std::ssize(fences.wait_for) + 1));
  NNHAL_ASSIGN_OR_RETURN(Charge pipe, peer.Take(Resource::kDescriptors, kFenceDescriptors));
  NNHAL_ASSIGN_OR_RETURN(Charge thread, peer.TakeThread());
  fences.held = Bundle(run, std::move(work), std::move(bytes), std::move(waits), std::move(thread));

  // The run outlives this call, so the call's own deadline does not count.
  ExecuteOptions options = run->options;
  options.deadline = proto::DecodeDeadline(request.run());
  options.cancellation = lease->ended();
  NNHAL_ASSIGN_OR_RETURN(auto started,
                         run->model->ExecuteFenced(run->request, options, std::move(fences)));
  NNHAL_ASSIGN_OR_RETURN(const uint64_t handle,
                         lease->Add<const SyncFence>(std::move(started), std::move(pipe)));
  response.set_fence(handle);
  return absl::OkStatus();
}

absl::Status Handlers::WaitFence(Caller& caller, const v1::WaitFenceRequest& request,
                                 v1::WaitFenceResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller, features::kFences));
  NNHAL_ASSIGN_OR_RETURN(const auto fence, lease->Find<const SyncFence>(request.fence()));
  absl::Status waited;
  if (!request.only_poll() && !fence->Poll()) {
    NNHAL_ASSIGN_OR_RETURN(const Charge thread, caller.peer.Take(Resource::kThreads));
    NNHAL_ASSIGN_OR_RETURN(const Charge descriptors, caller.peer.account->all_descriptors.Take(2));
    NNHAL_ASSIGN_OR_RETURN(const UniqueFd descriptor, fence->Export());
    const auto link = CancelWith(*lease, caller);
    waited = WaitForAll({&descriptor, 1}, caller.deadline, caller.cancellation.get_token());
  }
  const std::optional<absl::Status> outcome = fence->Poll();
  if (!outcome) return waited;
  if (lease->ended().stop_requested()) return absl::NotFoundError("the lease has ended");
  proto::EncodeStatus(*outcome, *response.mutable_outcome());
  return absl::OkStatus();
}

absl::Status Handlers::GetExecutionInfo(Caller& caller, const v1::GetExecutionInfoRequest& request,
                                        v1::GetExecutionInfoResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller, features::kFences));
  NNHAL_ASSIGN_OR_RETURN(const auto fence, lease->Find<const SyncFence>(request.fence()));
  const auto* run = dynamic_cast<const FencedRun*>(fence.get());
  if (run == nullptr) return InvalidArgument("fence ", request.fence(), " is not that of a run");
  NNHAL_ASSIGN_OR_RETURN(const std::optional<FencedTiming> timing, run->GetInfo());
  if (timing) {
    proto::Encode(timing->launched, *response.mutable_launched());
    proto::Encode(timing->fenced, *response.mutable_fenced());
  }
  return absl::OkStatus();
}

absl::Status Handlers::CreateBurst(Caller& caller, const v1::CreateBurstRequest& request,
                                   v1::CreateBurstResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller, features::kBursts));
  NNHAL_ASSIGN_OR_RETURN(auto model, lease->Find<const ServedModel>(request.model()));
  NNHAL_ASSIGN_OR_RETURN(auto ring, lease->Find<const Memory>(request.ring()));
  NNHAL_ASSIGN_OR_RETURN(Charge count, caller.peer.Take(Resource::kThreads));
  NNHAL_ASSIGN_OR_RETURN(Charge thread, caller.peer.TakeThread());
  // It has copies of a request and a reply, and many bursts may share a ring.
  NNHAL_ASSIGN_OR_RETURN(
      Charge copies, caller.peer.account->overhead.Take(2 * std::min(ring->size(), kMaxRingBytes)));
  NNHAL_ASSIGN_OR_RETURN(auto burst, BurstServer::Start(*lease, std::move(model), std::move(ring)));
  NNHAL_ASSIGN_OR_RETURN(const uint64_t handle,
                         lease->Add<BurstServer>(std::move(burst), std::move(count),
                                                 std::move(thread), std::move(copies)));
  response.set_burst(handle);
  return absl::OkStatus();
}

}  // namespace nnhal::service
