#include "driver/weights/pinned_packings.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace nnhal::driver {
namespace {

using Words = absl::InlinedVector<uint64_t, 64>;

// In whole words, which are several times as fast to add as a Recipe's values.
Words KeyOf(WeightCache::Sources sources, const Recipe& recipe) {
  const auto pair = [](uint32_t low, uint32_t high) { return low | uint64_t{high} << 32; };
  Words key = {sources.size(), recipe.bytes().size()};
  for (const Tensor* source : sources) {
    key.push_back(source != nullptr ? reinterpret_cast<uintptr_t>(source->constant.get()) : 0);
    if (source == nullptr) continue;
    key.push_back(reinterpret_cast<uintptr_t>(source->channels()));
    key.push_back(pair(std::bit_cast<uint32_t>(source->scale()), source->zero_point()));
    key.push_back(pair(static_cast<uint32_t>(source->element), source->opaque_size));
    key.push_back(source->dimensions.size());
    for (const int64_t size : source->dimensions) key.push_back(size);
  }
  const size_t end = key.size();
  key.resize(end + DivideRoundingUp(std::ssize(recipe.bytes()), sizeof(uint64_t)));
  std::ranges::copy(recipe.bytes(), reinterpret_cast<std::byte*>(key.data() + end));
  return key;
}

std::string_view TextOf(const Words& key) {
  return {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(uint64_t)};
}

}  // namespace

std::shared_ptr<const void> PinnedPackings::Find(WeightCache::Sources sources,
                                                 const Recipe& recipe) const {
  const Words key = KeyOf(sources, recipe);
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(TextOf(key));
  return found != entries_.end() ? found->second.packing : nullptr;
}

void PinnedPackings::Add(WeightCache::Sources sources, const Recipe& recipe,
                         std::shared_ptr<const void> packing) {
  Entry entry = {std::move(packing)};
  for (const Tensor* source : sources) {
    if (source == nullptr) continue;
    entry.sources.push_back(source->constant);
    if (source->channels() != nullptr) entry.sources.push_back(source->quantization.channels);
  }
  const std::scoped_lock lock(mutex_);
  entries_.emplace(TextOf(KeyOf(sources, recipe)), std::move(entry));
}

}  // namespace nnhal::driver
