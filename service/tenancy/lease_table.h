#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/deadline.h"
#include "service/tenancy/lease.h"

namespace nnhal::service {

// The daemon's leases, by their unguessable ids. Thread-safe. To any peer but its own, a lease
// looks as if it did not exist.
class LeaseTable {
 public:
  explicit LeaseTable(std::chrono::seconds idle_timeout) : idle_timeout_(idle_timeout) {}

  std::chrono::seconds idle_timeout() const { return idle_timeout_; }

  absl::StatusOr<std::string> Open(const Peer& peer);
  absl::Status Close(const std::string& id, const Peer& peer);

  // The lease is not idle while the result is held, and its idle time starts when that is dropped.
  // So a companion connection holds a lease by keeping this.
  absl::StatusOr<std::shared_ptr<Lease>> Use(const std::string& id, const Peer& peer);

  // Oldest first. Holding them does not keep them from ending.
  std::vector<std::shared_ptr<const Lease>> All() const;

  // Ends the leases that have been idle for the timeout at `now`.
  void EndIdle(Deadline now);
  void EndAll();

 private:
  struct Entry {
    Entry(const Peer& owner, Charge count) : count(std::move(count)), lease(owner) {}

    Charge count;
    Lease lease;
    int users = 0;
    Deadline idle_since = BootClock::now();
  };

  template <typename Predicate>
  void EndIf(const Predicate& predicate);

  const std::chrono::seconds idle_timeout_;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace nnhal::service
