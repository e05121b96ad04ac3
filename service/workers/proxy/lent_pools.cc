#include "service/workers/proxy/lent_pools.h"

#include <fcntl.h>

#include <utility>

#include "hal/limits.h"

namespace nnhal::workers {

absl::StatusOr<RemoteObject> MapPool(const std::shared_ptr<Worker>& worker, const Memory& pool) {
  UniqueFd file(fcntl(pool.fd(), F_DUPFD_CLOEXEC, 0));
  if (!file.valid()) return SystemError("cannot pass a pool to a worker");
  RemoteObject mapping(worker);
  const call::MapPool call = {pool.file_offset(), pool.size(), pool.protection(), mapping.handle()};
  NNHAL_RETURN_IF_ERROR(worker->Ask(call, std::move(file)).status());
  return mapping;
}

// It is attached to its pool.
struct LentPools::Loan {
  Loan(std::shared_ptr<LentPools> owner, const Memory& lent) : list(std::move(owner)), pool(lent) {
    const std::scoped_lock lock(list->mutex_);
    list->loans_[pool.data()] = this;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    const std::scoped_lock lock(list->mutex_);
    list->loans_.erase(pool.data());
  }

  const std::shared_ptr<LentPools> list;
  const Memory& pool;
  std::mutex mutex;
  std::optional<RemoteObject> mapping;  // From its first use.
};

void LentPools::Add(const Memory& pool) {
  if (pool.fd() < 0 || pool.is_dma_buf() || pool.size() <= kMaxParameterBytes) return;
  const auto lend = [&]() -> absl::StatusOr<std::shared_ptr<Loan>> {
    return std::make_shared<Loan>(shared_from_this(), pool);
  };
  pool.Attach<Loan>(key_, lend).IgnoreError();
}

LentPools::Loan* LentPools::Find(std::span<const std::byte> bytes) const {
  const std::scoped_lock lock(mutex_);
  const auto below = loans_.lower_bound(bytes.data());
  if (below == loans_.end()) return nullptr;
  const Memory& pool = below->second->pool;
  const bool is_within = std::less_equal()(
      bytes.data() + bytes.size(), static_cast<const std::byte*>(pool.data() + pool.size()));
  return is_within ? below->second : nullptr;
}

const Memory* LentPools::PoolOf(std::span<const std::byte> bytes) const {
  const Loan* const loan = Find(bytes);
  return loan != nullptr ? &loan->pool : nullptr;
}

std::optional<call::Place> LentPools::PlaceOf(std::span<const std::byte> bytes) const {
  Loan* const loan = Find(bytes);
  if (loan == nullptr) return std::nullopt;
  const std::scoped_lock lock(loan->mutex);
  if (!loan->mapping) {
    absl::StatusOr<RemoteObject> mapping = MapPool(worker_, loan->pool);
    if (!mapping.ok()) return std::nullopt;
    loan->mapping.emplace(*std::move(mapping));
  }
  return call::Place{loan->mapping->handle(), bytes.data() - loan->pool.data()};
}

}  // namespace nnhal::workers
