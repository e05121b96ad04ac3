// Who is calling, and what that is charged to.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "hal/base/quota.h"
#include "hal/base/unique_id.h"
#include "service/tenancy/budget.h"
#include "service/tenancy/leftovers.h"
#include "service/tenancy/policy.h"
#include "service/tenancy/rate_limit.h"

namespace nnhal::service {

// What a client may hold, and does. Each of its quotas draws on the daemon's budget.
struct Account {
  // `files` is null if nothing need be charged for them.
  Account(std::string holder, const Limits& limits, const Budget& budget,
          std::shared_ptr<Leftovers> files);

  const Quota& operator[](Resource resource) const { return quotas[static_cast<size_t>(resource)]; }

  // Whether a new account would be just the same.
  bool IsBlank() const;

  uint64_t id = UniqueId();
  std::string name;  // Its peer's, or its socket's.
  Limits limits;

  // Its part of each of the budget's, with no limit of its own.
  Quota all_memory;
  Quota overhead;
  Quota mappings;
  Quota watches;
  Quota all_descriptors;
  Quota all_threads;

  std::array<Quota, kResourceNames.size()> quotas;  // Those that the operator sets.
  Quota leftovers;                                  // Bytes, as many as the memory quota has.

  mutable RateLimit calls;
  mutable RateLimit connections;
  mutable RateLimit handshakes;  // Of TLS, which count against the address that they come from.

  // Calls that were refused or cancelled, and all else that costs the daemon work and does not
  // count as a call. Past this rate, the daemon is slow to read from whoever causes more.
  mutable RateLimit waste;

  std::shared_ptr<Leftovers> files;
  std::shared_ptr<const void> collector;  // Has them collected before memory is refused.
};

// The other end of a connection, as the kernel or TLS vouches for it.
struct Peer {
  absl::StatusOr<Charge> Take(Resource resource, int64_t amount = 1) const {
    return (*account)[resource].Take(amount);
  }

  // For each thread that works for it, whether or not the `threads` quota counts that one.
  absl::StatusOr<Charge> TakeThread() const { return account->all_threads.Take(); }

  absl::Status AdmitCall() const { return account->calls.Admit(); }

  // A user's processes may share a lease.
  bool operator==(const Peer& other) const {
    return name == other.name && account == other.account && rank == other.rank;
  }

  std::string name;  // Such as user:1000.
  std::shared_ptr<const Account> account;
  int rank = 0;

  // Of the process that made a Unix connection. They are only for people to read.
  pid_t pid = 0;
  std::string program;

  // Empty unless that process is in a container. It limits what the status shows.
  std::string container;

  // What a lease's owner has said of itself. It may hold secrets, so it is never logged.
  std::string command_line;
};

// An account is forgotten once it holds nothing. Thread-safe.
class Accounts {
 public:
  explicit Accounts(Policy policy, Budget budget = Budget());

  // `name` came in on the listening socket at `address`. That socket's rules come before its own.
  Peer Identify(const std::string& name, const std::string& address);

  std::vector<std::shared_ptr<const Account>> All() const;

  const Budget& budget() const { return budget_; }

  // Null in a daemon with one client.
  Leftovers* leftovers() const { return leftovers_.get(); }

 private:
  void ForgetBlank();

  const Policy policy_;
  const Budget budget_;
  const std::shared_ptr<Leftovers> leftovers_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Account>> accounts_;
  size_t next_sweep_ = 0;  // At this size.
};

}  // namespace nnhal::service
