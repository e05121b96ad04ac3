// Pools that are filled through streams, and driver buffers.
#include <algorithm>
#include <cstring>

#include "proto/call_codec.h"
#include "proto/features.h"
#include "service/calls/handlers.h"

namespace nnhal::service {
namespace {

absl::StatusOr<std::span<std::byte>> RangeOf(const Memory& pool, int64_t offset, int64_t length,
                                             Direction direction) {
  if (offset < 0 || length < 0 || offset > pool.size() || length > pool.size() - offset) {
    return InvalidArgument(length, " bytes at offset ", offset, " lie outside a pool of ",
                           pool.size(), " bytes");
  }
  if (pool.is_dma_buf() || !(direction == Direction::kInput ? pool.readable() : pool.writable())) {
    return InvalidArgument("the pool does not allow that access");
  }
  return std::span(pool.data() + offset, length);
}

std::string_view FeatureFor(bool is_state) {
  return is_state ? features::kState : features::kBuffers;
}

}  // namespace

absl::Status Handlers::CreatePool(Caller& caller, const v1::CreatePoolRequest& request,
                                  v1::CreatePoolResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease,
                         UseLease(request.lease(), caller, features::kPoolStreams));
  // A memfd, since outputs in private memory would go back in the response.
  NNHAL_ASSIGN_OR_RETURN(const uint64_t handle, lease->AddPool(request.size(), [&] {
    return Memory::CreateShared(request.size());
  }));
  response.set_pool(handle);
  return absl::OkStatus();
}

absl::Status Handlers::WritePool(Caller& caller,
                                 const std::function<bool(v1::WritePoolRequest&)>& receive) const {
  for (v1::WritePoolRequest part; receive(part);) {
    NNHAL_ASSIGN_OR_RETURN(const auto lease,
                           UseLease(part.lease(), caller, features::kPoolStreams));
    NNHAL_ASSIGN_OR_RETURN(const auto pool, lease->Find<const Memory>(part.pool()));
    NNHAL_ASSIGN_OR_RETURN(const auto target, RangeOf(*pool, part.offset(), std::ssize(part.data()),
                                                      Direction::kOutput));
    std::memcpy(target.data(), part.data().data(), target.size());
  }
  return absl::OkStatus();
}

absl::Status Handlers::ReadPool(
    Caller& caller, const v1::ReadPoolRequest& request,
    const std::function<bool(const v1::ReadPoolResponse&)>& send) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease,
                         UseLease(request.lease(), caller, features::kPoolStreams));
  NNHAL_ASSIGN_OR_RETURN(const auto pool, lease->Find<const Memory>(request.pool()));
  NNHAL_ASSIGN_OR_RETURN(auto rest,
                         RangeOf(*pool, request.offset(), request.length(), Direction::kInput));
  for (v1::ReadPoolResponse part; !rest.empty(); rest = rest.subspan(part.data().size())) {
    part.set_data(rest.data(), std::min<size_t>(rest.size(), proto::kPoolChunkBytes));
    if (!send(part)) return absl::CancelledError("the caller has gone");
  }
  return absl::OkStatus();
}

absl::Status Handlers::AllocateBuffer(Caller& caller, const v1::AllocateBufferRequest& request,
                                      v1::AllocateBufferResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease,
                         UseLease(request.lease(), caller, FeatureFor(request.is_state())));
  NNHAL_ASSIGN_OR_RETURN(const Device* device, FindDevice(request.device()));
  Allocation allocation = {.dimensions = {request.dimensions().begin(), request.dimensions().end()},
                           .input_roles = proto::Decode(request.input_roles()),
                           .output_roles = proto::Decode(request.output_roles()),
                           .is_state = request.is_state()};
  for (const uint64_t model : request.models()) {
    NNHAL_ASSIGN_OR_RETURN(const auto served, lease->Find<const ServedModel>(model));
    allocation.models.emplace_back(served, &served->prepared());
    if (allocation.models.size() > kMaxBufferRoles) break;
  }
  NNHAL_ASSIGN_OR_RETURN(const auto validated, ValidateAllocation(std::move(allocation)));
  constexpr int64_t kBytesPerRole = 64;
  NNHAL_ASSIGN_OR_RETURN(Charge count, caller.peer.Take(Resource::kPools));
  NNHAL_ASSIGN_OR_RETURN(
      Charge bytes, caller.peer.Take(Resource::kMemory, kBytesPerRole * validated.roles().size()));
  NNHAL_ASSIGN_OR_RETURN(auto buffer, device->Allocate(validated));
  NNHAL_ASSIGN_OR_RETURN(
      const uint64_t handle,
      lease->Add<DriverBuffer>(std::move(buffer), std::move(count), std::move(bytes)));
  response.set_buffer(handle);
  return absl::OkStatus();
}

absl::Status Handlers::CopyToBuffer(Caller& caller, const v1::CopyToBufferRequest& request,
                                    v1::CopyToBufferResponse& /*response*/) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease,
                         UseLease(request.lease(), caller, FeatureFor(request.zeros())));
  NNHAL_ASSIGN_OR_RETURN(const Charge work, caller.peer.Take(Resource::kQueuedWork));
  NNHAL_ASSIGN_OR_RETURN(const auto buffer, lease->Find<DriverBuffer>(request.buffer()));
  const Dimensions shape(request.dimensions().begin(), request.dimensions().end());
  if (request.zeros()) return buffer->Clear(shape);
  NNHAL_ASSIGN_OR_RETURN(const auto pool, lease->Find<const Memory>(request.pool()));
  return buffer->CopyFrom(*pool, shape);
}

absl::Status Handlers::CopyFromBuffer(Caller& caller, const v1::CopyFromBufferRequest& request,
                                      v1::CopyFromBufferResponse& /*response*/) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller, features::kBuffers));
  NNHAL_ASSIGN_OR_RETURN(const Charge work, caller.peer.Take(Resource::kQueuedWork));
  NNHAL_ASSIGN_OR_RETURN(const auto buffer, lease->Find<DriverBuffer>(request.buffer()));
  NNHAL_ASSIGN_OR_RETURN(const auto pool, lease->Find<const Memory>(request.pool()));
  return buffer->CopyTo(*pool);
}

absl::Status Handlers::GetBufferShape(Caller& caller, const v1::GetBufferShapeRequest& request,
                                      v1::GetBufferShapeResponse& response) const {
  NNHAL_ASSIGN_OR_RETURN(const auto lease, UseLease(request.lease(), caller, features::kBuffers));
  NNHAL_ASSIGN_OR_RETURN(const auto buffer, lease->Find<DriverBuffer>(request.buffer()));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions shape, buffer->GetShape());
  return proto::Encode(shape, *response.mutable_dimensions());
}

}  // namespace nnhal::service
