#include "hal/graph/host_backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/model/shape.h"

namespace nnhal {
namespace {

constexpr int64_t kHugePageBytes = 2 << 20;

// So that many commands, each too short to count its own steps, still add up.
constexpr int64_t kStepsPerCommand = 256;

absl::Status RunCommands(const Submission& submission) {
  const auto& recorded = static_cast<const HostCommandBuffer&>(*submission.commands);
  const std::span commands =
      std::span(recorded.commands).subspan(submission.first_command, submission.command_count);
  // The bindings of a repeat's pass. They are kept, so that a repeated run allocates nothing.
  thread_local std::vector<Binding> moving;
  try {
    std::span<const Binding> bindings = submission.bindings;
    if (!submission.repeat.strides.empty()) {
      moving.assign(bindings.begin(), bindings.end());
      bindings = moving;
    }
    for (int64_t pass = 0; pass < submission.repeat.passes; ++pass) {
      for (const Stride& stride : submission.repeat.strides) {
        moving[stride.slot].offset =
            submission.bindings[stride.slot].offset + stride.OffsetAt(pass);
      }
      for (const auto& command : commands) {
        Checkpoint(kStepsPerCommand);
        if (command != nullptr) NNHAL_RETURN_IF_ERROR(command->Run(bindings));
      }
    }
  } catch (const Abandoned& abandoned) {
    return abandoned.reason;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("a kernel ran out of memory");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<HostBuffer>> HostBuffer::Allocate(int64_t size) {
  if (size >= kHugePageBytes / 8) {
    // A mapping is zeroed lazily, and goes back to the system when it is freed.
    // Linux aligns it to huge pages only if it is made of whole ones.
    const int64_t mapped = size < kHugePageBytes ? size : RoundUp(size, kHugePageBytes);
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory, Memory::CreatePrivate(mapped));
    const std::span<std::byte> bytes(memory->data(), size);
    if (const int64_t whole = size - size % kHugePageBytes; whole > 0) {
      madvise(bytes.data(), whole, MADV_HUGEPAGE);
      madvise(bytes.data() + whole, mapped - whole, MADV_NOHUGEPAGE);
    }
    return std::make_unique<HostBuffer>(bytes, std::move(memory));
  }
  void* block = nullptr;
  if (posix_memalign(&block, kPreferredAlignment, std::max<int64_t>(size, 1)) != 0) {
    return SystemError("cannot allocate a buffer", ENOMEM);
  }
  const std::span<std::byte> bytes(static_cast<std::byte*>(block), size);
  std::memset(block, 0, size);
  return std::make_unique<HostBuffer>(bytes, std::shared_ptr<void>(block, std::free));
}

absl::Status HostBuffer::Write(int64_t offset, std::span<const std::byte> bytes) {
  CopyBytes(data() + offset, bytes.data(), std::ssize(bytes));
  return absl::OkStatus();
}

absl::Status HostBuffer::Read(int64_t offset, std::span<std::byte> bytes) const {
  CopyBytes(bytes.data(), data() + offset, std::ssize(bytes));
  return absl::OkStatus();
}

absl::Status HostBuffer::Copy(const Buffer& source, int64_t source_offset, int64_t size) {
  return source.Read(source_offset, bytes_.first(size));
}

absl::StatusOr<std::unique_ptr<Buffer>> HostBackend::Allocate(int64_t size) {
  return HostBuffer::Allocate(size);
}

absl::StatusOr<std::unique_ptr<Buffer>> HostBackend::Import(const Memory& pool) {
  return std::make_unique<HostBuffer>(std::span<std::byte>(pool.data(), pool.size()));
}

void HostBackend::Submit(const Submission& submission, Fence& done) {
  done.Signal(RunCommands(submission));
}

}  // namespace nnhal
