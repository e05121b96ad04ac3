#include "client/plan/open_cache.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/escaping.h"
#include "hal/base/status.h"
#include "hal/validation/model_origin.h"

namespace nnhal::plan {
namespace {

std::string Digest(std::string_view text) {
  static_assert(SHA256_DIGEST_LENGTH == kCacheTokenBytes);
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  return {std::begin(digest), std::end(digest)};
}

// It tells apart the usual ways to import one file, and reads no weights.
std::string DefaultToken(const ValidatedModel& model) {
  std::string token = Text(NameOf(model), ",", model->main.operations.size(), ",",
                           model->main.operands.size(), ",", model->relax_float32_to_float16);
  for (const auto& pool : model->pools) token += Text(",", pool->size());
  for (const InterfaceOperand& input : model.interface()->inputs) {
    token += Text(",", input.type, ShapeText(input.dimensions));
  }
  return token;
}

// The driver's version is left out, so that a new build overwrites the files of the last.
std::string FileStem(std::string_view model_token, const DeviceInfo& device,
                     const PrepareOptions& options, std::string_view part) {
  std::string all = Text(static_cast<int>(options.preference), static_cast<int>(options.priority));
  const auto add = [&all](std::string_view text) { all += Text(",", text.size(), ":", text); };
  add(model_token);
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

absl::StatusOr<std::unique_ptr<OpenCache>> OpenCache::Open(const CacheFolder& folder,
                                                           const ValidatedModel& model,
                                                           const DeviceInfo& device,
                                                           const PrepareOptions& options,
                                                           std::string_view part) {
  if (device.model_cache_files == 0) return Unsupported("the device has no cache");
  std::error_code ignored;  // Opening the file tells.
  std::filesystem::create_directories(folder.path, ignored);
  const std::string stem =
      FileStem(folder.token.empty() ? DefaultToken(model) : folder.token, device, options, part);
  std::filesystem::path path = folder.path / (stem + ".model0");
  UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // A cache that was shipped read-only can still be loaded.
  if (!file.valid()) file = UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.valid()) return SystemError(Text("cannot open ", Quoted(path.string())));
  return std::unique_ptr<OpenCache>(
      new OpenCache(std::move(path), std::move(file), Digest(stem + device.version)));
}

OpenCache::~OpenCache() {
  struct stat status = {};
  if (fstat(file_.get(), &status) == 0 && status.st_size == 0) unlink(path_.c_str());
}

}  // namespace nnhal::plan
