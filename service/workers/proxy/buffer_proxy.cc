#include "service/workers/proxy/buffer_proxy.h"

#include <algorithm>

#include "hal/base/checkpoint.h"

namespace nnhal::workers {
namespace {

// One call moves no more, so that a run can be abandoned between two.
constexpr int64_t kMostBytesInPool = 4 << 20;
constexpr int64_t kMostBytesInMessage = 60 << 10;

}  // namespace

absl::Status BufferProxy::Move(int64_t offset, std::span<const std::byte> bytes, bool writes_buffer,
                               absl::FunctionRef<absl::Status(int64_t, int64_t)> in_message) const {
  if (bytes.empty()) return absl::OkStatus();
  const std::optional<call::Place> place = pools_.PlaceOf(bytes);
  const int64_t most = place ? kMostBytesInPool : kMostBytesInMessage;
  for (int64_t first = 0; first < std::ssize(bytes); first += most) {
    if (first > 0) Checkpoint(most);
    const int64_t count = std::min(most, std::ssize(bytes) - first);
    if (!place) {
      NNHAL_RETURN_IF_ERROR(in_message(first, count));
      continue;
    }
    const call::Transfer call = {{object_.handle(), offset + first},
                                 {place->object, place->offset + first},
                                 count,
                                 writes_buffer};
    NNHAL_RETURN_IF_ERROR(worker().Ask(call).status());
  }
  return absl::OkStatus();
}

absl::Status BufferProxy::Write(int64_t offset, std::span<const std::byte> bytes) {
  return Move(offset, bytes, /*writes_buffer=*/true, [&](int64_t first, int64_t count) {
    const std::span part = bytes.subspan(first, count);
    const call::Write call = {{object_.handle(), offset + first}, {part.begin(), part.end()}};
    return worker().Ask(call).status();
  });
}

absl::Status BufferProxy::Read(int64_t offset, std::span<std::byte> bytes) const {
  return Move(offset, bytes, /*writes_buffer=*/false, [&](int64_t first, int64_t count) {
    const absl::StatusOr<call::Bytes> part =
        worker().Ask(call::Read{{object_.handle(), offset + first}, count});
    if (!part.ok()) return part.status();
    if (std::ssize(*part) != count) {
      return worker().Kill(GeneralFailure("it gave ", part->size(), " bytes for ", count));
    }
    std::ranges::copy(*part, bytes.begin() + first);
    return absl::OkStatus();
  });
}

absl::Status BufferProxy::Copy(const Buffer& source, int64_t source_offset, int64_t size) {
  const call::Copy call = {object_.handle(), {HandleOf(&source), source_offset}, size};
  return worker().Ask(call).status();
}

absl::Status BufferProxy::Clear() { return worker().Ask(call::Clear{object_.handle()}).status(); }

}  // namespace nnhal::workers
