#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/objects.h"

absl::StatusOr<ANeuralNetworksMemory::Region> ANeuralNetworksMemory::Slice(size_t offset,
                                                                           size_t length,
                                                                           nnhal::OperandType type,
                                                                           int access) const {
  if (whole.described != nullptr) {
    return nnhal::InvalidArgument(
        "a memory from a description serves only whole, and in its roles");
  }
  if (length == 0 || offset > whole.bytes.size() || length > whole.bytes.size() - offset) {
    return nnhal::InvalidArgument(length, " bytes at offset ", offset,
                                  " are not a part of a memory of ", whole.bytes.size(), " bytes");
  }
  if ((protection & access) == 0) {
    return nnhal::InvalidArgument("the memory is not ",
                                  access == PROT_READ ? "readable" : "writable");
  }
  Region region = {whole.bytes.subspan(offset, length), whole.owner, whole.shared};
  // The daemon refuses misaligned data, so that takes the way of a copy.
  const auto alignment = static_cast<size_t>(std::max<int64_t>(ElementSize(type), 1));
  if (region.shared != nullptr && (offset | region.shared->file_offset()) % alignment != 0) {
    region.shared = nullptr;
  }
  return region;
}

namespace nnhal::nnapi {
namespace {

using Region = ANeuralNetworksMemory::Region;

// For a file that could shrink. That can then crash only this process, which is its owner's choice.
absl::StatusOr<Region> MapInThisProcess(int fd, size_t offset, size_t size, int protection) {
  struct stat file = {};
  if (fstat(fd, &file) != 0) return InvalidArgument("descriptor ", fd, " is not open");
  const auto file_size = static_cast<size_t>(S_ISREG(file.st_mode) ? file.st_size : INT64_MAX);
  if (offset > file_size || size > file_size - offset) {
    return InvalidArgument(size, " bytes at offset ", offset, " lie outside a file of ", file_size,
                           " bytes");
  }
  const size_t lead = offset % sysconf(_SC_PAGESIZE);
  void* mapping =
      mmap(nullptr, lead + size, protection, MAP_SHARED, fd, static_cast<off_t>(offset - lead));
  if (mapping == MAP_FAILED) return Unmappable(SystemError("cannot map the file"));
  return Region{{static_cast<std::byte*>(mapping) + lead, size},
                std::shared_ptr<void>(mapping, [=](void* start) { munmap(start, lead + size); })};
}

absl::StatusOr<Region> Map(int fd, size_t offset, size_t size, int protection) {
  if (size == 0) return InvalidArgument("the size must be above 0");
  if ((protection & ~(PROT_READ | PROT_WRITE)) != 0) {
    return InvalidArgument("the protection may hold only PROT_READ and PROT_WRITE");
  }
  const absl::StatusOr<std::shared_ptr<Memory>> sealed =
      Memory::MapShared(UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 0)), static_cast<int64_t>(offset),
                        static_cast<int64_t>(size), protection);
  if (!sealed.ok()) return MapInThisProcess(fd, offset, size, protection);
  return Region{{(*sealed)->data(), size}, *sealed, *sealed};
}

}  // namespace

extern "C" {

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory) {
  return Guard({Cleared(memory)}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(Region whole, Map(fd, offset, size, protect));
    *memory = new ANeuralNetworksMemory{std::move(whole), protect};
    return absl::OkStatus();
  });
}

int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* buffer,
                                                    ANeuralNetworksMemory** memory) {
  return Guard({buffer, Cleared(memory)}, [&] {
    return InvalidArgument("only Android has AHardwareBuffer; give a dma-buf to createFromFd");
  });
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory) { delete memory; }

}  // extern "C"
}  // namespace nnhal::nnapi
