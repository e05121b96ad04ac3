#include "service/cache/cache_key.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <cstdlib>

#include "hal/base/status.h"
#include "hal/base/unique_fd.h"
#include "service/cache/poly1305.h"
#include "service/monitoring/log.h"

namespace nnhal::service {
namespace {

constexpr ssize_t kSecretBytes = 32;

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// Through a link, so that daemons which start together agree, and none sees half a key.
absl::Status CreateSecret(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) return SystemError("cannot create its folder", error.value());
  NNHAL_ASSIGN_OR_RETURN(const std::string secret, RandomBytes(kSecretBytes));
  std::string draft = path.string() + ".XXXXXX";
  const UniqueFd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file.valid()) return SystemError("cannot create it");
  const bool made = write(file.get(), secret.data(), kSecretBytes) == kSecretBytes &&
                    fsync(file.get()) == 0 &&
                    (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  absl::Status status = made ? absl::OkStatus() : SystemError("cannot write it");
  unlink(draft.c_str());
  return status;
}

absl::StatusOr<std::string> LoadSecret(const std::filesystem::path& path) {
  if (!path.has_parent_path()) return GeneralFailure("there is no state folder");
  if (access(path.c_str(), F_OK) != 0) NNHAL_RETURN_IF_ERROR(CreateSecret(path));
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts = {};
  if (!file.valid() || fstat(file.get(), &facts) != 0) return SystemError("cannot open it");
  if (facts.st_uid != geteuid() || (facts.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return GeneralFailure("it is open to other users");
  }
  std::string secret(kSecretBytes, 0);
  if (facts.st_size != kSecretBytes ||
      read(file.get(), secret.data(), kSecretBytes) != kSecretBytes) {
    return GeneralFailure("it does not hold ", kSecretBytes, " bytes");
  }
  return secret;
}

}  // namespace

absl::StatusOr<std::string> RandomBytes(size_t count) {
  std::string bytes(count, 0);
  if (TEMP_FAILURE_RETRY(getrandom(bytes.data(), count, 0)) == std::ssize(bytes)) return bytes;
  return SystemError("cannot draw random bytes");
}

absl::StatusOr<std::string> CacheKey::Secret() {
  const std::scoped_lock lock(mutex_);
  if (!secret_.empty()) return secret_;
  const std::filesystem::path path = FileIn(folder_);
  absl::StatusOr<std::string> secret = LoadSecret(path);
  if (!secret.ok()) {
    Log(LogLevel::kWarning, "caches will not outlast this daemon, since it cannot use the key ",
        Quoted(path.string()), ": ", secret.status().message());
    secret = RandomBytes(kSecretBytes);
  }
  NNHAL_ASSIGN_OR_RETURN(secret_, std::move(secret));
  return secret_;
}

absl::StatusOr<std::string> CacheKey::Tag(std::string_view context,
                                          absl::Span<const std::string_view> parts) {
  NNHAL_ASSIGN_OR_RETURN(const std::string secret, Secret());
  std::string key(kPoly1305KeyBytes, 0);
  if (HMAC(EVP_sha256(), secret.data(), kSecretBytes, Unsigned(context), context.size(),
           reinterpret_cast<unsigned char*>(key.data()), nullptr) == nullptr) {
    return GeneralFailure("cannot authenticate the cache");
  }
  NNHAL_ASSIGN_OR_RETURN(const Poly1305Tag tag, Poly1305(key, parts));
  return std::string(tag.begin(), tag.end());
}

std::filesystem::path DefaultStateFolder() {
  for (const auto& [variable, below] :
       {std::pair("STATE_DIRECTORY", ""), std::pair("XDG_STATE_HOME", "nnhal"),
        std::pair("HOME", ".local/state/nnhal")}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != 0) return std::filesystem::path(value) / below;
  }
  return {};
}

}  // namespace nnhal::service
