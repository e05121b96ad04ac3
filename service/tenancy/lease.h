#pragma once

#include <any>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <unordered_map>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/base/memory.h"
#include "hal/device.h"
#include "service/tenancy/accounts.h"
#include "service/tenancy/served_model.h"

namespace nnhal::service {

struct ReusableExecution {
  std::shared_ptr<const ServedModel> model;
  ValidatedRequest request;
  ExecuteOptions options;
};

struct CacheFile {
  UniqueFd fd;
};

class BurstServer;

// What handles can stand for, and what errors call each.
template <typename T>
constexpr const char* kKindName = nullptr;
template <>
inline constexpr const char* kKindName<const Memory> = "pool";
template <>
inline constexpr const char* kKindName<const ServedModel> = "model";
template <>
inline constexpr const char* kKindName<DriverBuffer> = "buffer";
template <>
inline constexpr const char* kKindName<const SyncFence> = "fence";
template <>
inline constexpr const char* kKindName<const ReusableExecution> = "execution";
template <>
inline constexpr const char* kKindName<const CacheFile> = "file";
template <>
inline constexpr const char* kKindName<BurstServer> = "burst";

// All that one client owns in the daemon. Thread-safe. A call holds shared pointers to what it
// uses, so releasing a handle, or ending the lease, is safe at any time.
class Lease {
 public:
  explicit Lease(Peer owner) : owner_(std::move(owner)) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { End(); }

  const Peer& owner() const { return owner_; }
  Tenant tenant() const;

  // Its number in the log and in reports, which is no secret.
  uint64_t id() const { return id_; }
  BootClock::time_point opened() const { return opened_; }

  // Returns a handle that the daemon has never issued before. `charges` last as long as the object,
  // which work in flight may keep beyond its release.
  template <typename T, typename... Charges>
  absl::StatusOr<uint64_t> Add(std::type_identity_t<std::shared_ptr<T>> object,
                               Charges... charges) {
    static_assert(kKindName<T> != nullptr);
    return Insert(Bundle(std::move(object), std::move(charges)...));
  }

  // Charges for a pool with a descriptor, and only then has `map` make it. It is charged in full,
  // since whoever holds it can punch holes that the daemon's own accesses would fill. If that is a
  // client, those pages stay charged after the pool's release: see Leftovers.
  enum class FileOwner : uint8_t { kDaemon, kClient };
  absl::StatusOr<uint64_t> AddPool(int64_t size,
                                   absl::FunctionRef<absl::StatusOr<std::shared_ptr<Memory>>()> map,
                                   FileOwner file_owner = FileOwner::kDaemon);

  template <typename T>
  absl::StatusOr<std::shared_ptr<T>> Find(uint64_t handle) const {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(handle);
    const auto* object =
        found != objects_.end() ? std::any_cast<std::shared_ptr<T>>(&found->second) : nullptr;
    if (object != nullptr) return *object;
    return InvalidArgument("this lease has no ", kKindName<T>, " with handle ", handle);
  }

  // Calls `visit` with each handle of that kind and its object, oldest first, holding no lock.
  template <typename T>
  void ForEach(absl::FunctionRef<void(uint64_t, T&)> visit) const {
    std::map<uint64_t, std::shared_ptr<T>> found;
    {
      const std::scoped_lock lock(mutex_);
      for (const auto& [handle, any] : objects_) {
        if (const auto* object = std::any_cast<std::shared_ptr<T>>(&any)) found[handle] = *object;
      }
    }
    for (const auto& [handle, object] : found) visit(handle, *object);
  }

  absl::Status Release(uint64_t handle);

  // While this stays the same, every handle that was valid still is.
  uint64_t release_count() const { return release_count_; }

  // Releases everything, and cancels the work in flight.
  void End();
  std::stop_token ended() const { return ended_.get_token(); }

 private:
  absl::StatusOr<uint64_t> Insert(std::any object);

  const Peer owner_;
  const uint64_t id_ = UniqueId();
  const BootClock::time_point opened_ = BootClock::now();
  std::stop_source ended_;
  std::atomic<uint64_t> release_count_ = 0;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, std::any> objects_;
};

}  // namespace nnhal::service
