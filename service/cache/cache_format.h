// The two files of a compilation cache. docs/daemon.md gives the format.
//
// The client can write both at any time. So each is read once into private memory, and nothing is
// parsed until the tag has been verified.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/memory.h"
#include "hal/base/quota.h"
#include "service/cache/cache_key.h"

namespace nnhal::service {

inline constexpr int64_t kCacheHeaderBytes = 56;

// Says what a file is valid for, and authenticates it.
struct CacheSigner {
  CacheKey& key;
  std::string binding;  // The token, the device and the client.

  // More that the file is valid for, and that may be large. It is not stored.
  std::vector<std::string_view> subject;
};

struct CacheContents {
  std::shared_ptr<const Memory> message;
  std::shared_ptr<const Memory> data;  // Sealed. Null if there is none.
};

std::string_view BytesOf(const Memory* memory);  // Empty if it is null.

// `data_file` may be -1 if there is no data. Files are read only if they are as large as the header
// says, and are then charged to `quota`.
absl::StatusOr<CacheContents> ReadCache(int model_file, int data_file, const CacheSigner& signer,
                                        const Quota& quota);
absl::Status WriteCache(int model_file, int data_file, const CacheSigner& signer,
                        std::string_view message, std::string_view data);

}  // namespace nnhal::service
