#include "service/tenancy/lease.h"

#include "service/monitoring/log.h"

namespace nnhal::service {

Tenant Lease::tenant() const {
  return {owner_.rank, owner_.account->id, id_, (*owner_.account)[Resource::kMemory]};
}

absl::StatusOr<uint64_t> Lease::Insert(std::any object) {
  const std::scoped_lock lock(mutex_);
  if (ended_.stop_requested()) return absl::NotFoundError("the lease has ended");
  return objects_.emplace(UniqueId(), std::move(object)).first->first;
}

absl::StatusOr<uint64_t> Lease::AddPool(
    int64_t size, absl::FunctionRef<absl::StatusOr<std::shared_ptr<Memory>>()> map,
    FileOwner file_owner) {
  NNHAL_ASSIGN_OR_RETURN(Charge count, owner_.Take(Resource::kPools));
  NNHAL_ASSIGN_OR_RETURN(Charge descriptor, owner_.Take(Resource::kDescriptors));
  NNHAL_ASSIGN_OR_RETURN(Charge bytes, owner_.Take(Resource::kMemory, size));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> pool, map());
  if (const auto& files = owner_.account->files; files && file_owner == FileOwner::kClient) {
    NNHAL_ASSIGN_OR_RETURN(pool, files->Follow(std::move(pool), std::move(bytes), owner_.account));
  } else {
    pool = Bundle(std::move(pool), std::move(bytes));
  }
  return Add<const Memory>(std::move(pool), std::move(count), std::move(descriptor));
}

absl::Status Lease::Release(uint64_t handle) {
  decltype(objects_)::node_type released;  // Freed after the lock, since that can be slow.
  const std::scoped_lock lock(mutex_);
  released = objects_.extract(handle);
  ++release_count_;
  return released ? absl::OkStatus() : InvalidArgument("this lease has no handle ", handle);
}

void Lease::End() {
  if (ended_.request_stop()) LogLine(LogLevel::kDebug, "client left", {{"client", id_}});
  decltype(objects_) released;
  const std::scoped_lock lock(mutex_);
  released.swap(objects_);
  ++release_count_;
}

}  // namespace nnhal::service
