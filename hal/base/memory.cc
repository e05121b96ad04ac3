#include "hal/base/memory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cstring>

#include "hal/base/byte_size.h"
#include "hal/limits.h"

namespace nnhal {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

int64_t OffsetInPage(int64_t offset) { return offset % sysconf(_SC_PAGESIZE); }

absl::Status CheckPoolSize(int64_t size) {
  if (size <= 0) return InvalidArgument("a pool's size must be above 0, got ", size);
  if (size > kMaxPoolBytes) {
    return OverLimit("a pool of ", SizeText(size), " is above the limit of ",
                     SizeText(kMaxPoolBytes));
  }
  return absl::OkStatus();
}

bool IsOnFileSystem(int fd, int64_t magic) {
  struct statfs file_system = {};
  return fstatfs(fd, &file_system) == 0 && file_system.f_type == magic;
}

// F_SEAL_FUTURE_WRITE would not do, since it leaves existing mappings writable.
bool IsSealedForGood(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  return seals >= 0 && (seals & F_SEAL_WRITE) != 0;
}

absl::Status CheckSealedMemfd(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) {
    return InvalidArgument("a pool must be a memfd sealed with F_SEAL_SHRINK, or a dma-buf");
  }
  // A hole punched in a file of huge pages may be impossible to refill, which raises SIGBUS.
  if (!IsOnFileSystem(fd, TMPFS_MAGIC)) {
    return InvalidArgument("a pool must be a memfd of ordinary pages, not huge pages");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Memory>> Memory::CreateShared(int64_t size) {
  NNHAL_RETURN_IF_ERROR(CheckPoolSize(size));
  UniqueFd fd(memfd_create("nnhal-pool", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd.valid() || ftruncate(fd.get(), size) != 0 ||
      fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    return SystemError("cannot create shared memory");
  }
  return Map(std::move(fd), 0, size, kReadWrite);
}

absl::StatusOr<std::shared_ptr<Memory>> Memory::CreatePrivate(int64_t size) {
  NNHAL_RETURN_IF_ERROR(CheckPoolSize(size));
  return Map(UniqueFd(), 0, size, kReadWrite);
}

absl::StatusOr<std::shared_ptr<Memory>> Memory::CopyOf(std::span<const std::byte> bytes) {
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory, CreatePrivate(std::ssize(bytes)));
  std::memcpy(memory->data(), bytes.data(), bytes.size());
  return memory;
}

absl::StatusOr<std::shared_ptr<Memory>> Memory::MapShared(UniqueFd fd, int64_t offset, int64_t size,
                                                          int protection) {
  if (!fd.valid()) return InvalidArgument("a pool needs a descriptor");
  NNHAL_RETURN_IF_ERROR(CheckPoolSize(size));
  if ((protection & ~kReadWrite) != 0) {
    return InvalidArgument("a pool's protection may hold only read and write, got ", protection);
  }
  const bool is_dma_buf = IsOnFileSystem(fd.get(), DMA_BUF_MAGIC);
  if (!is_dma_buf) NNHAL_RETURN_IF_ERROR(CheckSealedMemfd(fd.get()));
  struct stat file = {};
  if (fstat(fd.get(), &file) != 0) return SystemError("cannot inspect a pool");
  if (is_dma_buf) file.st_size = lseek(fd.get(), 0, SEEK_END);  // Its documented way to tell.
  if (offset < 0 || offset > file.st_size || size > file.st_size - offset) {
    return InvalidArgument("a pool of ", size, " bytes at offset ", offset,
                           " lies outside its file of ", file.st_size, " bytes");
  }
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory,
                         Map(std::move(fd), offset, size, protection));
  memory->is_dma_buf_ = is_dma_buf;
  return memory;
}

absl::StatusOr<std::shared_ptr<Memory>> Memory::Map(UniqueFd fd, int64_t offset, int64_t size,
                                                    int protection) {
  struct stat file = {};
  if (fd.valid() && fstat(fd.get(), &file) != 0) return SystemError("cannot inspect a pool");
  const int64_t lead = OffsetInPage(offset);
  // Linux before 6.7 refuses any shared mapping of a sealed file. One to read needs none.
  const bool is_sealed = fd.valid() && (protection & PROT_WRITE) == 0 && IsSealedForGood(fd.get());
  const int flags =
      (fd.valid() && !is_sealed ? MAP_SHARED : MAP_PRIVATE) | (fd.valid() ? 0 : MAP_ANONYMOUS);
  void* mapping = mmap(nullptr, lead + size, protection, flags, fd.get(), offset - lead);
  if (mapping == MAP_FAILED) {
    if (errno == EACCES || errno == EPERM) {
      return InvalidArgument("a pool's descriptor does not allow the access that it claims");
    }
    return SystemError("cannot map a pool");
  }
  std::shared_ptr<Memory> memory(new Memory);
  memory->data_ = static_cast<std::byte*>(mapping) + lead;
  memory->size_ = size;
  memory->protection_ = protection;
  memory->is_sealed_ = is_sealed;
  memory->file_offset_ = offset;
  // No file system has device number 0, so private memories can count within it.
  memory->file_id_ = fd.valid() ? FileId(file.st_dev, file.st_ino) : FileId(0, UniqueId());
  memory->fd_ = std::move(fd);
  return memory;
}

absl::Status Memory::Seal() {
  if (is_sealed_) return absl::OkStatus();
  const int64_t lead = OffsetInPage(file_offset_);
  // A shared mapping stands in the way of the seal, even if it is made read-only.
  const bool is_read_only =
      fd_.valid() ? mmap(data_ - lead, lead + size_, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd_.get(),
                         file_offset_ - lead) != MAP_FAILED
                  : mprotect(data_, size_, PROT_READ) == 0;
  if (!is_read_only) return SystemError("cannot make a pool read-only");
  protection_ = PROT_READ;
  if (fd_.valid() && fcntl(fd_.get(), F_ADD_SEALS, F_SEAL_WRITE) != 0) {
    return SystemError("cannot seal a pool");
  }
  is_sealed_ = true;
  return absl::OkStatus();
}

Memory::~Memory() {
  attachments_.clear();  // An import may refer to the mapping.
  const int64_t lead = OffsetInPage(file_offset_);
  munmap(data_ - lead, lead + size_);
}

bool Memory::readable() const { return (protection_ & PROT_READ) != 0; }
bool Memory::writable() const { return (protection_ & PROT_WRITE) != 0; }

}  // namespace nnhal
