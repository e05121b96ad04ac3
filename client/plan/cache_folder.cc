#include "client/plan/cache_folder.h"

#include <fcntl.h>
#include <openssl/sha.h>

#include "absl/strings/escaping.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

std::string Digest(std::string_view text) {
  static_assert(SHA256_DIGEST_LENGTH == kCacheTokenBytes);
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  return {std::begin(digest), std::end(digest)};
}

// The driver's version is left out, so that a new build overwrites the files of the last.
std::string FileStem(const CacheFolder& folder, const DeviceInfo& device,
                     const PrepareOptions& options, std::string_view part) {
  std::string all = Text(static_cast<int>(options.preference), static_cast<int>(options.priority));
  const auto add = [&all](std::string_view text) { all += Text(",", text.size(), ":", text); };
  add(folder.token);
  add(device.name);
  for (const auto& [token, value] : options.hints.values) {
    for (const auto& [name, prefix] : options.hints.extensions) {
      if (prefix == ExtensionPrefix(token)) add(Text(name, " ", static_cast<uint16_t>(token)));
    }
    add({reinterpret_cast<const char*>(value.data()), value.size()});
  }
  if (!part.empty()) all += Text(";", part);
  return absl::BytesToHexString(Digest(all));
}

}  // namespace

absl::StatusOr<OpenCache> OpenCacheFiles(const CacheFolder& folder, const DeviceInfo& device,
                                         const PrepareOptions& options, std::string_view part) {
  constexpr int kMostFiles = 32;
  if (device.model_cache_files + device.data_cache_files <= 0 ||
      std::max(device.model_cache_files, device.data_cache_files) > kMostFiles) {
    return Unsupported("the device has no cache");
  }
  std::error_code ignored;  // Opening the files tells.
  std::filesystem::create_directories(folder.path, ignored);
  const std::string stem = FileStem(folder, device, options, part);
  OpenCache cache = {.files = {.token = Digest(stem + device.version)}};
  const auto open_all = [&](const char* kind, int count, std::vector<int>& list) {
    for (int i = 0; i < count; ++i) {
      const auto path = folder.path / Text(stem, kind, i);
      UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
      // A cache that was shipped read-only can still be loaded.
      if (!file.valid()) file = UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
      if (!file.valid()) return SystemError(Text("cannot open ", Quoted(path.string())));
      list.push_back(cache.descriptors.emplace_back(std::move(file)).get());
    }
    return absl::OkStatus();
  };
  NNHAL_RETURN_IF_ERROR(open_all(".model", device.model_cache_files, cache.files.model));
  NNHAL_RETURN_IF_ERROR(open_all(".data", device.data_cache_files, cache.files.data));
  return cache;
}

}  // namespace nnhal
