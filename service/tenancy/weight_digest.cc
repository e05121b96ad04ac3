#include "service/tenancy/weight_digest.h"

#include <bit>

#include "hal/base/status.h"
#include "service/cache/cache_key.h"
#include "service/cache/poly1305.h"

namespace nnhal::service {

absl::StatusOr<WeightDigest> WeightDigest::WithRandomKey() {
  NNHAL_ASSIGN_OR_RETURN(std::string key, RandomBytes(kPoly1305KeyBytes));
  return WeightDigest(std::move(key));
}

absl::StatusOr<driver::Digest> WeightDigest::operator()(std::span<const std::byte> bytes) const {
  const std::string_view message(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  NNHAL_ASSIGN_OR_RETURN(const Poly1305Tag tag, Poly1305(key_, {message}));
  return std::bit_cast<driver::Digest>(tag);
}

}  // namespace nnhal::service
