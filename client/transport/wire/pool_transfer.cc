#include "client/transport/wire/pool_transfer.h"

#include "client/transport/fork_guard.h"
#include "hal/base/cpu_access.h"
#include "hal/base/patience.h"
#include "hal/limits.h"
#include "proto/call_codec.h"
#include "proto/features.h"
#include "proto/general_tensors.h"

namespace nnhal::wire {
namespace {

// Up to here, one message is faster than the three calls that a mirror takes.
constexpr int64_t kMostInlineBytes = 2 << 20;

template <typename Message>
Message Locate(const std::string& lease, Handle mirror, int64_t offset) {
  Message where;
  where.set_lease(lease);
  where.set_pool(mirror);
  where.set_offset(offset);
  return where;
}

}  // namespace

// Releases a pool's handle when it goes, if the connection is still there.
class PoolTransfer::RemotePool {
 public:
  RemotePool(std::weak_ptr<Connection> connection, Handle handle)
      : connection_(std::move(connection)), handle_(handle) {}
  RemotePool(const RemotePool&) = delete;
  RemotePool& operator=(const RemotePool&) = delete;
  ~RemotePool() {
    if (const auto connection = connection_.lock()) connection->Release(handle_).IgnoreError();
  }

  Handle handle() const { return handle_; }

 private:
  const std::weak_ptr<Connection> connection_;
  const Handle handle_;
};

absl::StatusOr<std::unique_ptr<PoolTransfer::RemotePool>> PoolTransfer::CreateRemote(
    const Memory& pool) {
  if (CanShare(pool)) {
    NNHAL_ASSIGN_OR_RETURN(
        const Handle shared,
        connection_.HandOver(pool.fd(), pool.file_offset(), pool.size(), pool.protection()));
    return std::make_unique<RemotePool>(owner_, shared);
  }
  v1::CreatePoolRequest request;
  request.set_lease(lease_);
  request.set_size(pool.size());
  NNHAL_ASSIGN_OR_RETURN(const auto mirror, channel_.Call(request));
  return std::make_unique<RemotePool>(owner_, mirror.pool());
}

absl::StatusOr<Handle> PoolTransfer::HandleOf(const Memory& pool) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  // It has a lock of its own, for which another thread need not wait past its deadline.
  struct Slot {
    std::timed_mutex mutex;
    std::unique_ptr<RemotePool> remote;
  };
  Slot& slot = **pool.Attach<Slot>(
      key_, [] { return absl::StatusOr<std::unique_ptr<Slot>>(std::make_unique<Slot>()); });
  NNHAL_ASSIGN_OR_RETURN(const auto lock, Patience::Lock(slot.mutex));
  if (slot.remote == nullptr) {
    NNHAL_ASSIGN_OR_RETURN(slot.remote, CreateRemote(pool));
  }
  return slot.remote->handle();
}

// The caller holds the loan.
absl::StatusOr<Handle> PoolTransfer::Lend(const Memory& pool) {
  const auto send = [&]() -> absl::StatusOr<std::unique_ptr<RemotePool>> {
    NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<RemotePool> remote, CreateRemote(pool));
    if (!CanShare(pool)) {
      NNHAL_RETURN_IF_ERROR(Write(pool, remote->handle(), std::span(pool.data(), pool.size())));
    }
    return remote;
  };
  NNHAL_ASSIGN_OR_RETURN(const RemotePool* remote,
                         PoolLoan::Of(pool)->Attach<RemotePool>(key_, send));
  return remote->handle();
}

absl::Status PoolTransfer::Write(const Memory& pool, Handle mirror,
                                 std::span<const std::byte> bytes) {
  if (!pool.readable()) return InvalidArgument("the memory is not readable");
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(pool));
  return channel_.WritePool(
      Locate<v1::WritePoolRequest>(lease_, mirror, bytes.data() - pool.data()), bytes);
}

absl::Status PoolTransfer::Upload(const Memory& pool, std::span<const std::byte> bytes) {
  if (CanShare(pool)) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(const Handle mirror, HandleOf(pool));
  return Write(pool, mirror, bytes);
}

absl::Status PoolTransfer::Download(const Memory& pool, std::span<std::byte> bytes) {
  if (CanShare(pool)) return absl::OkStatus();
  if (!pool.writable()) return InvalidArgument("the memory is not writable");
  NNHAL_ASSIGN_OR_RETURN(const Handle mirror, HandleOf(pool));
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(pool));
  return channel_.ReadPool(Locate<v1::ReadPoolRequest>(lease_, mirror, bytes.data() - pool.data()),
                           bytes);
}

proto::HandleSource PoolTransfer::HandlesFor(
    std::span<const RequestPool> pools,
    absl::StatusOr<Handle> (PoolTransfer::*handle_of)(const Memory&)) {
  int64_t unshared_bytes = 0;
  for (const auto& [memory, buffer] : pools) {
    if (memory != nullptr && !CanShare(*memory)) unshared_bytes += memory->size();
  }
  const bool can_mirror = unshared_bytes > 0 && connection_.Offers(features::kPoolStreams);
  const bool is_large = unshared_bytes > kMostInlineBytes;
  return {[=, this](const Memory& pool) -> absl::StatusOr<Handle> {
            if (CanShare(pool) || (can_mirror && (is_large || pool.is_dma_buf()))) {
              return (this->*handle_of)(pool);
            }
            return 0;
          },
          [this](const DriverBuffer& buffer) -> absl::StatusOr<Handle> {
            const auto* remote = dynamic_cast<const RemoteObject*>(&buffer);
            if (remote == nullptr) return InvalidArgument("the buffer is not of a daemon");
            return remote->HandleAt(connection_);
          }};
}

absl::StatusOr<PoolLoans> PoolTransfer::Encode(const Model& model, v1::Model& message) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  PoolLoans loans = LendPools(model);
  const std::vector<RequestPool> pools(model.pools.begin(), model.pools.end());
  NNHAL_RETURN_IF_ERROR(proto::Encode(model, HandlesFor(pools, &PoolTransfer::Lend), message));
  // Labels must not be why a model is too large to send.
  if (!connection_.Offers(features::kSourceNodes) ||
      message.ByteSizeLong() > kMaxMessageBytes / 2) {
    proto::DropSourceNodes(message);
  }
  return loans;
}

absl::Status PoolTransfer::Encode(const Request& request, v1::Request& message) {
  if (const auto found = proto::FindGeneralArgument(request);
      found && !connection_.Offers(features::kGeneralTensors)) {
    return Unsupported("the daemon is too old for ", *found, ": it lacks the feature ",
                       features::kGeneralTensors);
  }
  NNHAL_RETURN_IF_ERROR(
      proto::Encode(request, HandlesFor(request.pools, &PoolTransfer::HandleOf), message));
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    // One that is out of place is for the daemon to refuse.
    const DataLocation& at = request.inputs[i].location;
    const auto bytes = proto::ArgumentBytes(request, Direction::kInput, i, at.length);
    if (!bytes || bytes->empty() || !message.pools(at.pool_index).has_handle()) continue;
    NNHAL_RETURN_IF_ERROR(Upload(*request.pools[at.pool_index].memory, *bytes), "input ", i);
  }
  return absl::OkStatus();
}

absl::Status PoolTransfer::FetchOutputs(const Request& request, const v1::Request& sent,
                                        const v1::ExecuteResponse& response) {
  for (int i = 0; i < response.outputs_size(); ++i) {
    const int32_t pool = request.outputs[i].location.pool_index;
    const int64_t size = response.outputs(i).size();
    if (size == 0 || pool < 0 || pool >= sent.pools_size() || !sent.pools(pool).has_handle()) {
      continue;
    }
    const auto bytes = proto::ArgumentBytes(request, Direction::kOutput, i, size);
    if (!bytes) return GeneralFailure("output ", i, ": the daemon's ", size, " bytes do not fit");
    NNHAL_RETURN_IF_ERROR(Download(*request.pools[pool].memory, *bytes), "output ", i);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::wire
