#include "hal/graph/buffer.h"

#include <algorithm>
#include <vector>

#include "hal/base/status.h"

namespace nnhal {

absl::Status Buffer::Copy(const Buffer& source, int64_t source_offset, int64_t size) {
  constexpr int64_t kChunkBytes = 1 << 20;
  std::vector<std::byte> chunk;
  for (int64_t done = 0; done < size; done += kChunkBytes) {
    chunk.resize(std::min(kChunkBytes, size - done));
    NNHAL_RETURN_IF_ERROR(source.Read(source_offset + done, chunk));
    NNHAL_RETURN_IF_ERROR(Write(done, chunk));
  }
  return absl::OkStatus();
}

absl::Status Buffer::Clear() {
  static const std::vector<std::byte> kZeros(64 << 10);
  for (int64_t done = 0; done < size(); done += std::ssize(kZeros)) {
    const int64_t count = std::min<int64_t>(std::ssize(kZeros), size() - done);
    NNHAL_RETURN_IF_ERROR(Write(done, std::span(kZeros).first(count)));
  }
  return absl::OkStatus();
}

}  // namespace nnhal
