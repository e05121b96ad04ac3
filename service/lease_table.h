#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "hal/deadline.h"
#include "service/lease.h"

namespace nnhal::service {

// The daemon's leases, by their unguessable ids. Thread-safe. To any user but its own, a lease
// looks as if it did not exist.
class LeaseTable {
 public:
  explicit LeaseTable(std::chrono::seconds idle_timeout) : idle_timeout_(idle_timeout) {}

  std::chrono::seconds idle_timeout() const { return idle_timeout_; }

  absl::StatusOr<std::string> Open(uid_t user);
  absl::Status Close(const std::string& id, uid_t user);

  // The lease is not idle while the result is held, and its idle time starts when that is dropped.
  // So a companion connection holds a lease by keeping this.
  absl::StatusOr<std::shared_ptr<Lease>> Use(const std::string& id, uid_t user);

  // Ends the leases that have been idle for the timeout at `now`.
  void EndIdle(Deadline now);
  void EndAll();

 private:
  struct Entry {
    explicit Entry(uid_t user) : lease(user) {}

    Lease lease;
    int users = 0;
    Deadline idle_since = BootClock::now();
  };

  template <typename Predicate>
  void EndIf(const Predicate& predicate);
  std::shared_ptr<Entry> Forget(const std::string& id);

  const std::chrono::seconds idle_timeout_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
  std::unordered_map<uid_t, int> count_by_user_;
};

}  // namespace nnhal::service
