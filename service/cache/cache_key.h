#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace nnhal::service {

absl::StatusOr<std::string> RandomBytes(size_t count);

// The secret that authenticates compilation caches. It lies in a file that only the daemon's user
// can read, made on first use. If there can be no such file, a key in memory takes its place, and
// caches do not outlast the daemon. Thread-safe.
class CacheKey {
 public:
  static constexpr size_t kTagBytes = 16;

  explicit CacheKey(std::filesystem::path folder) : folder_(std::move(folder)) {}

  static std::filesystem::path FileIn(const std::filesystem::path& folder) {
    return folder / "cache.key";
  }

  // Poly1305 over `parts`, with the key HMAC-SHA256(secret, `context`). That is several times as
  // fast as HMAC over the weights, and sound as long as no context is signed twice.
  absl::StatusOr<std::string> Tag(std::string_view context,
                                  absl::Span<const std::string_view> parts);

 private:
  absl::StatusOr<std::string> Secret();

  const std::filesystem::path folder_;
  std::mutex mutex_;
  std::string secret_;
};

// $STATE_DIRECTORY as systemd sets it, or else nnhal in the user's XDG state folder.
std::filesystem::path DefaultStateFolder();

}  // namespace nnhal::service
