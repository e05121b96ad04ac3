#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "client/plan/cache_folder.h"
#include "hal/base/unique_fd.h"
#include "hal/device/device_info.h"
#include "hal/device/options.h"
#include "hal/validation/validated_model.h"

namespace nnhal::plan {

// The file of a CacheFolder for one compilation. It is removed again if it stays empty.
class OpenCache {
 public:
  // Creates the folder and the file if need be. Each device, preference, priority and set of hints
  // has a file of its own, and so has each `part` of a model that is split.
  static absl::StatusOr<std::unique_ptr<OpenCache>> Open(const CacheFolder& folder,
                                                         const ValidatedModel& model,
                                                         const DeviceInfo& device,
                                                         const PrepareOptions& options,
                                                         std::string_view part);
  ~OpenCache();

  CacheFiles files() const { return {.model = {file_.get()}, .token = token_, .work_only = true}; }

 private:
  OpenCache(std::filesystem::path path, UniqueFd file, std::string token)
      : path_(std::move(path)), file_(std::move(file)), token_(std::move(token)) {}

  const std::filesystem::path path_;
  const UniqueFd file_;
  const std::string token_;
};

}  // namespace nnhal::plan
