#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "hal/base/memory.h"
#include "service/workers/worker.h"

namespace nnhal::workers {

// Maps a pool that has a descriptor into `worker`.
absl::StatusOr<RemoteObject> MapPool(const std::shared_ptr<Worker>& worker, const Memory& pool);

// The Backend interface gives bytes by their address alone. This knows which addresses lie in
// clients' pools, so that a worker can get those by descriptor. Owned by a shared_ptr. Thread-safe.
class LentPools : public std::enable_shared_from_this<LentPools> {
 public:
  explicit LentPools(std::shared_ptr<Worker> worker) : worker_(std::move(worker)) {}

  // For as long as the pool lasts. It does nothing if that would not pay.
  void Add(const Memory& pool);

  // For bytes that the caller keeps alive: their pool, or null.
  const Memory* PoolOf(std::span<const std::byte> bytes) const;

  // The same, as a place in the worker.
  std::optional<call::Place> PlaceOf(std::span<const std::byte> bytes) const;

 private:
  struct Loan;

  Loan* Find(std::span<const std::byte> bytes) const;

  const std::shared_ptr<Worker> worker_;
  const uint64_t key_ = UniqueId();
  mutable std::mutex mutex_;
  std::map<const std::byte*, Loan*, std::greater<>> loans_;  // By where their pools start.
};

}  // namespace nnhal::workers
