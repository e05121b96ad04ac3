#include "service/lease.h"

#include <atomic>
#include <utility>

#include "hal/limits.h"
#include "hal/status.h"

namespace nnhal::service {

absl::StatusOr<uint64_t> Lease::Add(Resource resource) {
  static std::atomic<uint64_t> last_handle = 0;
  const std::scoped_lock lock(mutex_);
  if (ended_.stop_requested()) return absl::NotFoundError("the lease has ended");
  if (resources_.size() >= kMaxHandlesPerLease) {
    return absl::ResourceExhaustedError(
        Text("the lease holds its limit of ", kMaxHandlesPerLease, " pools and models"));
  }
  return resources_.emplace(++last_handle, std::move(resource)).first->first;
}

absl::Status Lease::Release(uint64_t handle) {
  decltype(resources_)::node_type released;  // Freed after the lock, since that can be slow.
  const std::scoped_lock lock(mutex_);
  released = resources_.extract(handle);
  return released ? absl::OkStatus() : InvalidArgument("this lease has no handle ", handle);
}

template <typename Pointer>
absl::StatusOr<Pointer> Lease::Find(uint64_t handle, const char* kind) const {
  const std::scoped_lock lock(mutex_);
  const auto found = resources_.find(handle);
  if (found == resources_.end() || !std::holds_alternative<Pointer>(found->second)) {
    return InvalidArgument("this lease has no ", kind, " with handle ", handle);
  }
  return std::get<Pointer>(found->second);
}

absl::StatusOr<std::shared_ptr<const Memory>> Lease::FindPool(uint64_t handle) const {
  return Find<std::shared_ptr<const Memory>>(handle, "pool");
}

absl::StatusOr<std::shared_ptr<PreparedModel>> Lease::FindModel(uint64_t handle) const {
  return Find<std::shared_ptr<PreparedModel>>(handle, "model");
}

void Lease::End() {
  ended_.request_stop();
  decltype(resources_) released;
  const std::scoped_lock lock(mutex_);
  released.swap(resources_);
}

}  // namespace nnhal::service
