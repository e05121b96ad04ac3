#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "hal/device/held_memory.h"
#include "hal/device/options.h"
#include "hal/graph/weight_cache.h"

namespace nnhal::driver {

class SharedWeights;

// One model's way to the weights of its device. It digests each constant once, and knows it by its
// address while the bytes live. So they must never change. Thread-safe.
class ModelWeights final : public WeightCache {
 public:
  ModelWeights(std::shared_ptr<SharedWeights> shared, Tenant tenant);
  ~ModelWeights() override;

  // For constants from which shapes are yet to be compiled. It replaces their bytes and scales by
  // the device's copies, and keeps whatever is packed from them for as long as the model lives.
  absl::Status Retain(Tensor& tensor);
  absl::Status Retain(Graph& graph);

  absl::StatusOr<std::shared_ptr<const std::byte>> Keep(const Tensor& constant) override;
  Object Reserve(int64_t bytes) override;

  HeldMemory held() const;

 private:
  class Impl;

  Object Find(Sources sources, const Recipe& recipe, Size bytes,
              absl::FunctionRef<Object()> pack) override;

  const std::unique_ptr<Impl> impl_;
};

}  // namespace nnhal::driver
