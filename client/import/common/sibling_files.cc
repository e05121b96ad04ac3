#include "client/import/common/sibling_files.h"

#include <sys/stat.h>

#include "hal/base/status.h"

namespace nnhal {

absl::StatusOr<std::shared_ptr<const Memory>> SiblingFiles::Read(const std::string& name) {
  const std::filesystem::path relative = std::filesystem::path(name).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      name.find('\0') != std::string::npos) {
    return InvalidArgument("it must be a path within the model's folder");
  }
  if (!folder_) return InvalidArgument("only a model that is loaded by its path can have any");

  const std::scoped_lock lock(mutex_);
  if (const auto pinned = files_.find(relative); pinned != files_.end()) {
    return pinned->second->Read();
  }
  const std::string path = *folder_ / relative;
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return SystemError("cannot open it");
  // Opening a pipe would wait for a writer.
  if (!S_ISREG(status.st_mode)) return InvalidArgument("it must be a regular file");
  NNHAL_ASSIGN_OR_RETURN(PinnedFile::Opened opened, PinnedFile::Open(path));
  files_.emplace(relative, std::move(opened.file));
  return std::move(opened.contents);
}

}  // namespace nnhal
