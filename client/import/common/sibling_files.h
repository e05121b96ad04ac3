#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "client/import/common/pinned_file.h"

namespace nnhal {

// The files that a model's own file refers to. A name is relative to the model's folder, and may
// not leave it. Links in that folder are followed wherever they lead, since a download cache puts
// them there and the model cannot. Each file is pinned when it is first read. Thread-safe.
class SiblingFiles {
 public:
  // For a model that is in no folder.
  SiblingFiles() = default;
  explicit SiblingFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // An error gives the cause but not the name.
  absl::StatusOr<std::shared_ptr<const Memory>> Read(const std::string& name);

 private:
  const std::optional<std::filesystem::path> folder_;
  std::mutex mutex_;
  std::map<std::filesystem::path, std::shared_ptr<const PinnedFile>> files_;
};

}  // namespace nnhal
