#include "client/sealed_pool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal {
namespace {

constexpr int64_t kHugePageBytes = 2 << 20;
constexpr int kCollapse = 25;  // MADV_COLLAPSE of Linux 6.1, which Debian 12's libc does not name.

// Making, mapping and freeing small pages takes three times as long as filling them. This is only
// advice: where there are no huge pages, the file gets small ones as it is written.
void AskForHugePages(int file, std::byte* mapping, int64_t size) {
  // A huge page forms only around a small one.
  for (int64_t offset = 0; offset < size; offset += kHugePageBytes) {
    if (pwrite(file, "", 1, offset) != 1) return;
  }
  madvise(mapping, size, kCollapse);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Memory>> MakeSealedPool(int64_t size, PoolFiller fill) {
  if (size <= 0) return InvalidArgument("a pool's size must be above 0, got ", size);
  if (size > kMaxPoolBytes) {
    return OverLimit("a pool of ", SizeText(size), " is above the limit of ",
                     SizeText(kMaxPoolBytes));
  }
  // The last huge page pays once half of it is used.
  const int64_t huge_bytes = (size + kHugePageBytes / 2) / kHugePageBytes * kHugePageBytes;
  const int64_t file_bytes = std::max(size, huge_bytes);
  UniqueFd file(memfd_create("nnhal-constants", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), file_bytes) != 0) {
    return SystemError("cannot create shared memory");
  }

  // Huge pages need an aligned mapping. It is private and only reads, so it cannot stand in the way
  // of the seal, even in a child that another thread forks meanwhile.
  const int64_t room_bytes = file_bytes + kHugePageBytes;
  void* room = mmap(nullptr, room_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return SystemError("cannot map a pool");
  const absl::Cleanup unmap = [&] { munmap(room, room_bytes); };
  auto* view = static_cast<std::byte*>(room) + -reinterpret_cast<uintptr_t>(room) % kHugePageBytes;
  if (mmap(view, file_bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
    return SystemError("cannot map a pool");
  }
  AskForHugePages(file.get(), view, huge_bytes);

  NNHAL_RETURN_IF_ERROR(fill(file.get(), {view, static_cast<size_t>(size)}));
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) != 0) {
    return SystemError("cannot seal a pool");
  }
  return Memory::MapShared(std::move(file), 0, size, PROT_READ);
}

absl::StatusOr<std::shared_ptr<const Memory>> CopyToSealedPool(std::span<const std::byte> bytes) {
  return MakeSealedPool(std::ssize(bytes),
                        [&](int file, auto /*view*/) { return WriteToPool(file, 0, bytes); });
}

absl::Status WriteToPool(int file, int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return SystemError("cannot fill a pool");
    bytes = bytes.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

}  // namespace nnhal
