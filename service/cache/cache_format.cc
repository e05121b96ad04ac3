#include "service/cache/cache_format.h"

#include <endian.h>
#include <openssl/crypto.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <initializer_list>
#include <span>

#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::service {
namespace {

using Magic = std::array<char, 8>;
constexpr Magic kMagic = {'N', 'N', 'H', 'A', 'L', 'M', 'C', '2'};  // It ends in the version.

struct Header {
  Magic magic = kMagic;
  std::array<char, 16> salt = {};
  uint64_t message_bytes = 0;  // Both little-endian.
  uint64_t data_bytes = 0;
  std::array<char, CacheKey::kTagBytes> tag = {};
};
static_assert(sizeof(Header) == kCacheHeaderBytes);

constexpr int64_t kChunkBytes = 1 << 20;  // Of one read or write.

absl::Status Stale() {
  return GeneralFailure("the cache is empty or damaged, or is of another model, build or client");
}

std::string_view StartOf(const Header& header, size_t count = sizeof(Header)) {
  return {reinterpret_cast<const char*>(&header), count};
}

absl::StatusOr<std::string> TagOf(const Header& header, const CacheSigner& signer,
                                  std::string_view message, std::string_view data) {
  std::string context = Text(StartOf(header, offsetof(Header, tag)), signer.binding);
  std::vector<std::string_view> parts = {message, data};
  for (const std::string_view part : signer.subject) {
    context += Text(",", part.size());
    parts.push_back(part);
  }
  return signer.key.Tag(context, parts);
}

bool HasSize(int file, uint64_t size) {
  struct stat facts = {};
  if (file < 0) return size == 0;
  return fstat(file, &facts) == 0 && static_cast<uint64_t>(facts.st_size) == size;
}

absl::Status ReadAt(int file, int64_t offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const int64_t size = std::min(std::ssize(bytes), kChunkBytes);
    Checkpoint(size);
    const ssize_t got = TEMP_FAILURE_RETRY(pread(file, bytes.data(), size, offset));
    if (got <= 0) return got == 0 ? Stale() : SystemError("cannot read the cache");
    bytes = bytes.subspan(got);
    offset += got;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Memory>> ReadPrivately(int file, int64_t offset, uint64_t size,
                                                            const Quota& quota) {
  if (size == 0) return nullptr;
  NNHAL_ASSIGN_OR_RETURN(Charge charge, quota.Take(static_cast<int64_t>(size)));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory,
                         Memory::CreatePrivate(static_cast<int64_t>(size)));
  NNHAL_RETURN_IF_ERROR(ReadAt(file, offset, {memory->data(), size}));
  NNHAL_RETURN_IF_ERROR(memory->Seal());
  return Bundle<const Memory>(std::move(memory), std::move(charge));
}

absl::Status Overwrite(int file, std::initializer_list<std::string_view> parts) {
  if (ftruncate(file, 0) != 0) return SystemError("cannot truncate it");
  int64_t offset = 0;
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const int64_t size = std::min(std::ssize(rest), kChunkBytes);
      Checkpoint(size);
      const ssize_t put = TEMP_FAILURE_RETRY(pwrite(file, rest.data(), size, offset));
      if (put <= 0) return SystemError("cannot write it");
      rest.remove_prefix(put);
      offset += put;
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view BytesOf(const Memory* memory) {
  if (memory == nullptr) return {};
  return {reinterpret_cast<const char*>(memory->data()), static_cast<size_t>(memory->size())};
}

absl::StatusOr<CacheContents> ReadCache(int model_file, int data_file, const CacheSigner& signer,
                                        const Quota& quota) {
  Header header;
  NNHAL_RETURN_IF_ERROR(ReadAt(model_file, 0, std::as_writable_bytes(std::span(&header, 1))));
  const uint64_t message_bytes = le64toh(header.message_bytes);
  const uint64_t data_bytes = le64toh(header.data_bytes);
  if (header.magic != kMagic || message_bytes > kMaxParsedBytes || data_bytes > kMaxPoolBytes ||
      !HasSize(model_file, sizeof(header) + message_bytes) || !HasSize(data_file, data_bytes)) {
    return Stale();
  }
  CacheContents contents;
  NNHAL_ASSIGN_OR_RETURN(contents.message,
                         ReadPrivately(model_file, sizeof(header), message_bytes, quota));
  NNHAL_ASSIGN_OR_RETURN(contents.data, ReadPrivately(data_file, 0, data_bytes, quota));
  NNHAL_ASSIGN_OR_RETURN(
      const std::string tag,
      TagOf(header, signer, BytesOf(contents.message.get()), BytesOf(contents.data.get())));
  if (CRYPTO_memcmp(tag.data(), header.tag.data(), header.tag.size()) != 0) return Stale();
  return contents;
}

absl::Status WriteCache(int model_file, int data_file, const CacheSigner& signer,
                        std::string_view message, std::string_view data) {
  if (message.size() > kMaxParsedBytes) return GeneralFailure("it is too large");
  Header header = {.message_bytes = htole64(message.size()), .data_bytes = htole64(data.size())};
  NNHAL_ASSIGN_OR_RETURN(const std::string salt, RandomBytes(header.salt.size()));
  salt.copy(header.salt.data(), header.salt.size());
  NNHAL_ASSIGN_OR_RETURN(const std::string tag, TagOf(header, signer, message, data));
  tag.copy(header.tag.data(), header.tag.size());
  if (data_file >= 0) NNHAL_RETURN_IF_ERROR(Overwrite(data_file, {data}));
  return Overwrite(model_file, {StartOf(header), message});
}

}  // namespace nnhal::service
