#include "driver/weights/model_weights.h"

#include <mutex>
#include <span>
#include <unordered_map>
#include <utility>

#include "driver/weights/shared_weights.h"
#include "hal/graph/host_backend.h"

namespace nnhal::driver {
namespace {

using Bytes = std::span<const std::byte>;
using Share = SharedWeights::Share;

// What one model holds of a share. Its commands keep this alive.
struct Use {
  std::shared_ptr<const Share> share;
};

struct Known {
  Digest digest = {};
  bool is_retained = false;
};

using Place = std::pair<const std::byte*, size_t>;
struct PlaceHash {
  size_t operator()(const Place& place) const noexcept {
    return reinterpret_cast<uintptr_t>(place.first) * 31 + place.second;
  }
};

Bytes BytesOf(const Tensor& constant) {
  return {constant.constant.get(), static_cast<size_t>(constant.byte_size())};
}

// Drops the entries whose owners have gone, once there may be as many of them as of the others.
template <typename Map>
void Sweep(Map& map, size_t& next_sweep) {
  if (map.size() < next_sweep) return;
  std::erase_if(map, [](const auto& entry) { return entry.second.owner.expired(); });
  next_sweep = 2 * map.size() + 64;
}

}  // namespace

class ModelWeights::Impl {
 public:
  Impl(std::shared_ptr<SharedWeights> shared, Tenant tenant)
      : shared_(std::move(shared)), tenant_(std::move(tenant)) {}

  absl::Status Retain(Tensor& tensor) {
    if (tensor.constant == nullptr) return absl::OkStatus();
    NNHAL_ASSIGN_OR_RETURN(tensor.constant, Keep(tensor, /*retains=*/true));
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const std::byte>> Keep(const Tensor& constant, bool retains) {
    const Bytes bytes = BytesOf(constant);
    NNHAL_ASSIGN_OR_RETURN(const Known known, Know(constant.constant, bytes));
    if (known.is_retained) return constant.constant;
    const auto copy = [&]() -> Object {
      NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<HostBuffer> buffer,
                             HostBuffer::Allocate(std::ssize(bytes)));
      NNHAL_RETURN_IF_ERROR(buffer->Write(0, bytes));
      return std::shared_ptr<const void>(buffer, buffer->data());
    };
    NNHAL_ASSIGN_OR_RETURN(
        const std::shared_ptr<const void> found,
        Hold(Recipe("", known.digest[0], known.digest[1]), std::ssize(bytes), copy, false));
    auto kept = std::static_pointer_cast<const std::byte>(found);
    if (retains) Remember(kept, Bytes(kept.get(), bytes.size()), {known.digest, true});
    return kept;
  }

  Object Find(Sources sources, const Recipe& recipe, Size bytes, absl::FunctionRef<Object()> pack) {
    Recipe key("packed", sources.size());
    bool stays = !sources.empty();
    for (const Tensor* source : sources) {
      key.Add(source != nullptr);
      if (source == nullptr) continue;
      NNHAL_ASSIGN_OR_RETURN(const Known known, Know(source->constant, BytesOf(*source)));
      stays = stays && known.is_retained;
      key.Add(known.digest[0], known.digest[1], source->element, source->opaque_size);
      key.AddBytes(std::as_bytes(std::span(source->dimensions.data(), source->dimensions.size())));
      NNHAL_RETURN_IF_ERROR(Describe(source->quantization, key));
    }
    key.AddBytes(recipe.bytes());
    return Hold(std::move(key), bytes, pack, stays);
  }

  Object Reserve(int64_t bytes) {
    NNHAL_ASSIGN_OR_RETURN(Charge charge, tenant_.memory.Take(bytes));
    NNHAL_ASSIGN_OR_RETURN(Charge tally, reserved_.Take(bytes));
    return std::shared_ptr<const void>(
        std::make_shared<std::pair<Charge, Charge>>(std::move(charge), std::move(tally)));
  }

  HeldMemory held() {
    HeldMemory held = {.own_bytes = reserved_.used()};
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, entry] : uses_) {
      if (!entry.owner.expired()) held.weights.push_back({id, entry.bytes});
    }
    return held;
  }

 private:
  struct KnownEntry {
    std::weak_ptr<const void> owner;
    Known known;
  };
  struct UseEntry {
    std::weak_ptr<const Use> owner;
    int64_t bytes = 0;
    std::shared_ptr<const Use> pinned;
  };

  absl::Status Describe(const Quantization& quantization, Recipe& key) {
    const std::shared_ptr<const ChannelQuantization>& channels = quantization.channels;
    key.Add(quantization.scale, quantization.zero_point, channels != nullptr);
    if (channels == nullptr) return absl::OkStatus();
    key.Add(channels->axis, channels->block_size);
    for (const Bytes list : {Bytes(std::as_bytes(std::span(channels->scales))),
                             Bytes(std::as_bytes(std::span(channels->zero_points)))}) {
      key.Add(list.empty());
      if (list.empty()) continue;
      NNHAL_ASSIGN_OR_RETURN(const Known known, Know(channels, list));
      key.Add(known.digest[0], known.digest[1]);
    }
    return absl::OkStatus();
  }

  template <typename Owner>
  absl::StatusOr<Known> Know(const Owner& owner, Bytes bytes) {
    {
      const std::scoped_lock lock(mutex_);
      const auto found = known_.find({bytes.data(), bytes.size()});
      if (found != known_.end() && !found->second.owner.expired()) {
        return found->second.known;
      }
    }
    Known known;
    NNHAL_ASSIGN_OR_RETURN(known.digest, shared_->DigestOf(bytes));
    Remember(owner, bytes, known);
    return known;
  }

  void Remember(const std::shared_ptr<const void>& owner, Bytes bytes, const Known& known) {
    const std::scoped_lock lock(mutex_);
    Sweep(known_, next_known_sweep_);
    known_[{bytes.data(), bytes.size()}] = {owner, known};
  }

  Object Hold(Recipe key, Size bytes, absl::FunctionRef<Object()> make, bool stays) {
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<const Share> share,
                           shared_->Find(std::move(key), tenant_, bytes, make));
    const std::scoped_lock lock(mutex_);
    Sweep(uses_, next_use_sweep_);
    UseEntry& entry = uses_[share->size.id];
    std::shared_ptr<const Use> use = entry.owner.lock();
    if (use == nullptr) {
      use = std::make_shared<const Use>(Use{share});
      entry = {use, share->size.bytes, nullptr};
    }
    if (stays) entry.pinned = use;
    return std::shared_ptr<const void>(use, share->object);
  }

  const std::shared_ptr<SharedWeights> shared_;
  const Tenant tenant_;
  const Quota reserved_{"", INT64_MAX};  // Only counts.
  std::mutex mutex_;
  std::unordered_map<Place, KnownEntry, PlaceHash> known_;
  std::unordered_map<uint64_t, UseEntry> uses_;  // By the id of the copy.
  size_t next_known_sweep_ = 0;
  size_t next_use_sweep_ = 0;
};

ModelWeights::ModelWeights(std::shared_ptr<SharedWeights> shared, Tenant tenant)
    : impl_(std::make_unique<Impl>(std::move(shared), std::move(tenant))) {}

ModelWeights::~ModelWeights() = default;

absl::Status ModelWeights::Retain(Tensor& tensor) { return impl_->Retain(tensor); }

absl::Status ModelWeights::Retain(Graph& graph) {
  for (Tensor& tensor : graph.tensors) NNHAL_RETURN_IF_ERROR(Retain(tensor));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const std::byte>> ModelWeights::Keep(const Tensor& constant) {
  return impl_->Keep(constant, /*retains=*/false);
}

WeightCache::Object ModelWeights::Reserve(int64_t bytes) { return impl_->Reserve(bytes); }

HeldMemory ModelWeights::held() const { return impl_->held(); }

WeightCache::Object ModelWeights::Find(Sources sources, const Recipe& recipe, Size bytes,
                                       absl::FunctionRef<Object()> pack) {
  return impl_->Find(sources, recipe, bytes, pack);
}

}  // namespace nnhal::driver
