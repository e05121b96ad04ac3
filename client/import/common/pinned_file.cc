#include "client/import/common/pinned_file.h"

#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"
#include "client/import/common/files.h"
#include "client/sealed_pool.h"
#include "hal/base/byte_size.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal {
namespace {

// Each is checksummed while it is still in the processor's cache.
constexpr int64_t kChunkBytes = 256 << 10;

struct Copy {
  std::shared_ptr<const Memory> contents;

  // It tells whether the user's own file has changed, so it need not resist forgery. It is valid
  // only within this process.
  size_t checksum = 0;
};

absl::StatusOr<Copy> CopyInKernel(int file, int64_t size) {
  Copy copy;
  const auto fill = [&](int pool, std::span<const std::byte> view) -> absl::Status {
    for (off_t offset = 0; offset < size;) {
      const absl::string_view chunk(reinterpret_cast<const char*>(view.data()) + offset,
                                    std::min(size - offset, kChunkBytes));
      for (const off_t end = offset + std::ssize(chunk); offset < end;) {
        const ssize_t count = sendfile(pool, file, &offset, end - offset);
        if (count == 0) return GeneralFailure("the file was cut short while it was read");
        if (count < 0 && errno != EINTR) return SystemError("cannot read it");
      }
      Checkpoint(std::ssize(chunk));
      copy.checksum = absl::HashOf(copy.checksum, chunk);
    }
    return absl::OkStatus();
  };
  NNHAL_ASSIGN_OR_RETURN(copy.contents, MakeSealedPool(size, fill));
  return copy;
}

bool HasPath(int file) {
  struct stat status = {};
  return fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 0;
}

std::string NameInMemory(const Memory& contents) {
  return SizeText(contents.size()) + " in memory";
}

}  // namespace

absl::StatusOr<PinnedFile::Opened> PinnedFile::Open(const std::string& path) {
  NNHAL_ASSIGN_OR_RETURN(OpenFile source, OpenForReading(path));
  const bool has_path = HasPath(source.fd.get());
  const std::shared_ptr<PinnedFile> file(new PinnedFile);
  std::shared_ptr<const Memory> contents;
  if (auto copy = CopyInKernel(source.fd.get(), source.size); copy.ok()) {
    file->fd_ = std::move(source.fd);
    file->size_ = source.size;
    file->checksum_ = copy->checksum;
    file->latest_ = contents = std::move(copy->contents);
  } else {  // It has no size, as a pipe, or is of a kind that the kernel does not copy.
    NNHAL_ASSIGN_OR_RETURN(const std::string bytes, ReadAll(source, kMaxPoolBytes));
    NNHAL_ASSIGN_OR_RETURN(contents, CopyToSealedPool(std::as_bytes(std::span(bytes))));
    file->held_ = contents;
  }
  std::error_code no_folder;
  const std::filesystem::path absolute = std::filesystem::absolute(path, no_folder);
  file->name_ = !has_path   ? NameInMemory(*contents)
                : no_folder ? path
                            : absolute.lexically_normal().string();
  return Opened{file, std::move(contents)};
}

absl::StatusOr<PinnedFile::Opened> PinnedFile::Hold(std::span<const std::byte> contents) {
  if (contents.empty()) return InvalidArgument("it is empty");
  const std::shared_ptr<PinnedFile> file(new PinnedFile);
  NNHAL_ASSIGN_OR_RETURN(file->held_, CopyToSealedPool(contents));
  file->name_ = NameInMemory(*file->held_);
  return Opened{file, file->held_};
}

absl::StatusOr<std::shared_ptr<const Memory>> PinnedFile::Read() const {
  if (held_ != nullptr) return held_;
  const std::scoped_lock lock(mutex_);
  if (std::shared_ptr<const Memory> contents = latest_.lock()) return contents;
  struct stat status = {};
  if (fstat(fd_.get(), &status) != 0) return SystemError("cannot read it again");
  if (status.st_size == size_) {
    NNHAL_ASSIGN_OR_RETURN(Copy copy, CopyInKernel(fd_.get(), size_));
    if (copy.checksum == checksum_) {
      latest_ = copy.contents;
      return std::move(copy.contents);
    }
  }
  return GeneralFailure("the file is needed again, but has been rewritten since it was loaded");
}

}  // namespace nnhal
