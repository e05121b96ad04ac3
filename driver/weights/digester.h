#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "driver/weights/sharing.h"
#include "hal/model.h"

namespace nnhal::driver {

// Computes the digests of one model's constants. That of a large one is the digest of its chunks'
// digests, so that two threads can share the work.
class Digester {
 public:
  // `sharing` outlives it.
  explicit Digester(const Sharing& sharing) : sharing_(sharing) {}

  // Between these, another thread digests the large constants of `model` in the order of their use,
  // while the caller compiles. Neither may overlap a call of Of.
  void StartAhead(const Model& model);
  void StopAhead();

  // Thread-safe.
  absl::StatusOr<Digest> Of(std::span<const std::byte> bytes);

 private:
  // Whichever thread comes first digests it.
  struct Chunk {
    std::once_flag once;
    absl::StatusOr<Digest> digest;
  };

  absl::StatusOr<Digest> OfChunk(std::span<const std::byte> bytes);
  absl::StatusOr<Digest> Compute(std::span<const std::byte> bytes) const;

  const Sharing& sharing_;
  std::map<std::pair<const std::byte*, size_t>, Chunk> expected_;
  std::jthread helper_;  // Last, so that it ends first.
};

}  // namespace nnhal::driver
