#include "hal/graph/weight_cache.h"

namespace nnhal {

void Recipe::Append(const void* data, size_t size) {
  const auto* first = static_cast<const std::byte*>(data);
  bytes_.insert(bytes_.end(), first, first + size);
}

absl::StatusOr<std::shared_ptr<const std::byte>> WeightCache::Keep(const Tensor& constant) {
  return constant.constant;
}

WeightCache::Object WeightCache::Reserve(int64_t /*bytes*/) {
  return std::shared_ptr<const void>();
}

WeightCache::Object WeightCache::Find(Sources /*sources*/, const Recipe& /*recipe*/, Size /*bytes*/,
                                      absl::FunctionRef<Object()> pack) {
  return pack();
}

}  // namespace nnhal
