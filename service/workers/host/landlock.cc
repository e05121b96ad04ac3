#include "service/workers/host/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "hal/base/status.h"
#include "hal/base/unique_fd.h"

namespace nnhal::workers::landlock {
namespace {

namespace fs = std::filesystem;

// Debian 12's header ends at version 2. An older kernel takes the longer struct if the rest is 0.
struct RulesetAttributes {
  uint64_t handled_access_fs = 0;
  uint64_t handled_access_net = 0;
  uint64_t scoped = 0;
};
constexpr uint64_t kTruncate = 1 << 14;
constexpr uint64_t kScopeSignal = 1 << 1;

constexpr uint64_t kFileRights =
    LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;

// All with which a file could be read, changed, or replaced together with its folder.
uint64_t HandledRights() {
  return LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |
         LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
         LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_SYM |
         (Version() >= 2 ? LANDLOCK_ACCESS_FS_REFER : 0) | (ConfinesTruncation() ? kTruncate : 0);
}

// It need not exist.
std::string RealPath(const std::string& path) {
  std::error_code error;
  const fs::path whole = fs::absolute(path, error);
  const fs::path real = fs::weakly_canonical(whole, error);
  return error ? whole.lexically_normal() : real;
}

std::vector<std::string> RealPaths(std::span<const std::string> paths) {
  std::vector<std::string> real(paths.size());
  std::ranges::transform(paths, real.begin(), RealPath);
  return real;
}

bool IsAboveAny(const fs::path& folder, std::span<const std::string> files) {
  const std::string start = folder / "";
  return std::ranges::any_of(files, [&](const auto& file) { return file.starts_with(start); });
}

// Grants all of `path` that is not secret. What cannot be listed or granted stays closed.
void Grant(int ruleset, const fs::path& path, std::span<const std::string> secrets) {
  const std::string& name = path.native();
  if (std::ranges::any_of(secrets, [&](const auto& secret) { return name.starts_with(secret); })) {
    return;
  }
  if (IsAboveAny(path, secrets)) {
    std::error_code error;
    for (fs::directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      Grant(ruleset, entry->path(), secrets);
    }
    return;
  }
  // A link leads to a place that has its own rule, or is to have none.
  const UniqueFd file(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts = {};
  if (!file.valid() || fstat(file.get(), &facts) != 0 || S_ISLNK(facts.st_mode)) return;
  const landlock_path_beneath_attr rule = {
      HandledRights() & (S_ISDIR(facts.st_mode) ? UINT64_MAX : kFileRights), file.get()};
  syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

}  // namespace

int Version() {
  static const auto kVersion = static_cast<int>(
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION));
  return std::max(kVersion, 0);
}

bool ConfinesTruncation() { return Version() >= 3; }
bool ConfinesSignals() { return Version() >= 6; }

bool IsAboveASecret(const std::string& folder, std::span<const std::string> secrets) {
  return IsAboveAny(RealPath(folder), RealPaths(secrets));
}

absl::Status EnterDomain(std::span<const std::string> secrets) {
  const RulesetAttributes attributes = {.handled_access_fs = HandledRights(),
                                        .scoped = ConfinesSignals() ? kScopeSignal : 0};
  const UniqueFd ruleset(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0)));
  if (!ruleset.valid()) return SystemError("cannot make a Landlock ruleset");
  Grant(ruleset.get(), "/", RealPaths(secrets));
  if (syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0) return absl::OkStatus();
  return SystemError("cannot enter a Landlock domain");
}

}  // namespace nnhal::workers::landlock
