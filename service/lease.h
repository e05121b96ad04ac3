#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <unordered_map>
#include <variant>

#include "absl/status/statusor.h"
#include "hal/device.h"
#include "hal/memory.h"

namespace nnhal::service {

// All that one client owns in the daemon. Thread-safe. A call holds shared pointers to what it
// uses, so releasing a handle, or ending the lease, is safe at any time.
class Lease {
 public:
  using Resource = std::variant<std::shared_ptr<const Memory>, std::shared_ptr<PreparedModel>>;

  explicit Lease(uid_t user) : user_(user) {}

  uid_t user() const { return user_; }

  // Returns a handle that the daemon has never issued before.
  absl::StatusOr<uint64_t> Add(Resource resource);
  absl::Status Release(uint64_t handle);

  absl::StatusOr<std::shared_ptr<const Memory>> FindPool(uint64_t handle) const;
  absl::StatusOr<std::shared_ptr<PreparedModel>> FindModel(uint64_t handle) const;

  // Releases everything, and cancels the runs in flight.
  void End();
  std::stop_token ended() const { return ended_.get_token(); }

 private:
  template <typename Pointer>
  absl::StatusOr<Pointer> Find(uint64_t handle, const char* kind) const;

  const uid_t user_;
  std::stop_source ended_;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Resource> resources_;
};

}  // namespace nnhal::service
