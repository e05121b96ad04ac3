#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"
#include "hal/device/device_info.h"
#include "hal/device/options.h"

namespace nnhal {

// Where compiled models are kept between runs of a program.
struct CacheFolder {
  std::filesystem::path path;

  // Any text that is the same for the same model, and differs as soon as the model does.
  std::string token;
};

struct OpenCache {
  CacheFiles files;
  std::vector<UniqueFd> descriptors;  // Those that `files` borrows.
};

// Creates the folder and the files if need be. Each device, preference, priority and set of hints
// has files of its own, and so has each `part` of a model that is split.
absl::StatusOr<OpenCache> OpenCacheFiles(const CacheFolder& folder, const DeviceInfo& device,
                                         const PrepareOptions& options, std::string_view part = {});

}  // namespace nnhal
