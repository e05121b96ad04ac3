#include "client/transport/remote/remote_buffer.h"

#include <atomic>
#include <utility>

#include "hal/base/patience.h"

namespace nnhal::remote {
namespace {

std::atomic<uint64_t> discards = 0;

void Discard(const LastingHandle& storage) {
  storage.Discard();
  ++discards;
}

// A write that was given up may still land, and must not do so on top of a later one.
absl::Status AfterWrite(const LastingHandle& storage, absl::Status outcome) {
  if (!outcome.ok() && !Patience::Check().ok()) Discard(storage);
  return outcome;
}

}  // namespace

RemoteBuffer::RemoteBuffer(const ValidatedAllocation& allocation,
                           const std::shared_ptr<DaemonLink>& link,
                           std::shared_ptr<const MortalHandle> first, LastingHandle::Remake remake)
    : DriverBuffer(allocation.operand(), allocation.roles(), allocation->is_state),
      handle_(link, std::move(first), std::move(remake)) {}

absl::StatusOr<Handle> RemoteBuffer::HandleAt(Connection& connection) const {
  NNHAL_ASSIGN_OR_RETURN(const auto buffer, handle_.At(connection));
  return buffer->get();
}

absl::Status RemoteBuffer::CopyFrom(const Memory& source, const Dimensions& dimensions) {
  return AfterWrite(handle_, handle_.Use([&](const auto& buffer) {
    return buffer->connection()->CopyToBuffer(buffer->get(), source, dimensions);
  }));
}

absl::Status RemoteBuffer::CopyTo(const Memory& target) const {
  return handle_.Use([&](const auto& buffer) {
    return buffer->connection()->CopyFromBuffer(buffer->get(), target);
  });
}

absl::Status RemoteBuffer::Clear(const Dimensions& shape) {
  return AfterWrite(handle_, handle_.Use([&](const auto& buffer) {
    return buffer->connection()->ClearBuffer(buffer->get(), shape);
  }));
}

absl::StatusOr<Dimensions> RemoteBuffer::GetShape() const {
  const auto ask = [](const auto& buffer) {
    return buffer->connection()->GetBufferShape(buffer->get());
  };
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, handle_.Use(ask));
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(operand(), shape).status(), "the daemon's answer");
  return shape;
}

void RemoteBuffer::DiscardOutputs(const Request& request) {
  for (const RequestArgument& output : request.outputs) {
    if (output.has_no_value) continue;
    const DriverBuffer* buffer = request.pools[output.location.pool_index].buffer.get();
    if (const auto* remote = dynamic_cast<const RemoteBuffer*>(buffer)) Discard(remote->handle_);
  }
}

uint64_t RemoteBuffer::discard_count() { return discards; }

}  // namespace nnhal::remote
