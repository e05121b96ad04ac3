#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <utility>

#include "driver/weights/digester.h"
#include "driver/weights/known_constants.h"
#include "driver/weights/pinned_packings.h"
#include "driver/weights/shared_weights.h"
#include "hal/backend.h"
#include "hal/graph/weight_cache.h"

namespace nnhal::driver {

// One model's way to the weights of its device. It digests each constant once, and knows it by its
// address while the bytes live. So they must never change. Thread-safe.
class ModelWeights final : public WeightCache {
 public:
  // `backend` outlives it.
  ModelWeights(std::shared_ptr<SharedWeights> shared, Backend& backend, Tenant tenant)
      : shared_(std::move(shared)), backend_(backend), tenant_(std::move(tenant)) {}

  // For a constant from which shapes are yet to be compiled. It replaces the bytes and scales by
  // the device's copies, and keeps whatever is packed from them for as long as the model lives.
  absl::Status Retain(Tensor& tensor);

  // The same for all constants of a graph whose sizes are open. But those that the backend packs
  // ahead are not copied. They read as zeros, and to pack them in any other way is an error.
  absl::Status Retain(Graph& graph);

  absl::StatusOr<std::shared_ptr<const std::byte>> Keep(const Tensor& constant) override;
  Object Reserve(int64_t bytes) override;
  Quota memory() const override { return tenant_.memory; }

  HeldMemory held() const;
  Digester& digester() { return digester_; }

 private:
  class Ahead;

  // The model's hold on a share. All that it hands out keeps one alive.
  using Use = std::shared_ptr<const std::shared_ptr<const SharedWeights::Share>>;
  struct UseEntry {
    Use::weak_type owner;
    int64_t bytes = 0;
    Use pinned;
  };

  Object Find(Sources sources, const Recipe& recipe, Size bytes,
              absl::FunctionRef<Object()> pack) override;
  Object FindCode(const Recipe& recipe, int64_t bytes, absl::FunctionRef<Object()> build) override;
  Object FindPacking(Sources sources, const Recipe& recipe, Size bytes,
                     absl::FunctionRef<Object()> pack, bool is_ahead);
  Object Hold(Recipe key, Size bytes, absl::FunctionRef<Object()> make, bool pins);
  absl::StatusOr<std::shared_ptr<const std::byte>> Copy(const Tensor& constant, const Known& known,
                                                        bool pins);

  absl::Status RetainScales(Quantization& quantization);
  absl::Status DropBytes(std::span<Tensor* const> with_same_bytes);

  template <typename Owner>
  absl::StatusOr<Known> Know(const Owner& owner, std::span<const std::byte> bytes);
  absl::Status Describe(const std::shared_ptr<const ChannelQuantization>& channels, Recipe& key);

  const std::shared_ptr<SharedWeights> shared_;
  Backend& backend_;
  const Tenant tenant_;
  const Quota reserved_{"", INT64_MAX};  // It only counts.
  Digester digester_{shared_->sharing()};
  KnownConstants known_;
  PinnedPackings pinned_;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, UseEntry> uses_;  // By the id of the copy.
  size_t next_sweep_ = 0;
};

}  // namespace nnhal::driver
