#include "hal/base/checkpoint.h"

#include <cstring>
#include <utility>

namespace nnhal {
namespace {

template <typename Visit>
void ForEachChunkOfBytes(int64_t size, const Visit& visit) {
  constexpr int64_t kBytesPerStep = 4;
  constexpr int64_t kChunk = kStepsPerChunk * kBytesPerStep;
  for (int64_t first = 0; first < size; first += kChunk) {
    const int64_t bytes = std::min(kChunk, size - first);
    Checkpoint(1 + bytes / kBytesPerStep);
    visit(first, bytes);
  }
}

}  // namespace

absl::Status Supervisor::PollAll() const {
  for (const Supervisor* each = this; each != nullptr; each = each->outer_) {
    if (absl::Status status = each->poll_(); !status.ok()) return status;
  }
  return absl::OkStatus();
}

void Supervisor::PollOrThrow() {
  if (innermost_ != nullptr) {
    steps_until_poll_ = 0;
    if (absl::Status status = innermost_->PollAll(); !status.ok())
      throw Abandoned{std::move(status)};
  }
  steps_until_poll_ = kStepsBetweenPolls;
}

void CopyBytes(void* to, const void* from, int64_t size) {
  ForEachChunkOfBytes(size, [&](int64_t first, int64_t bytes) {
    std::memmove(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first,
                 bytes);
  });
}

void FillBytes(void* to, std::byte value, int64_t size) {
  ForEachChunkOfBytes(size, [&](int64_t first, int64_t bytes) {
    std::memset(static_cast<std::byte*>(to) + first, std::to_integer<int>(value), bytes);
  });
}

}  // namespace nnhal
