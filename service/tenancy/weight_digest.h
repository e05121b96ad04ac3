#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "driver/weights/sharing.h"

namespace nnhal::service {

// How the daemon knows a constant: Poly1305 under a key that it draws when it starts. Neither the
// key nor any digest leaves the process, so the key can serve many messages. Two different
// constants of at most 4 GiB, however they were chosen, have one digest with a chance of 2^-75.
class WeightDigest {
 public:
  static absl::StatusOr<WeightDigest> WithRandomKey();

  absl::StatusOr<driver::Digest> operator()(std::span<const std::byte> bytes) const;

 private:
  explicit WeightDigest(std::string key) : key_(std::move(key)) {}

  std::string key_;
};

}  // namespace nnhal::service
