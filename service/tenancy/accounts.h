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
#include "service/tenancy/policy.h"
#include "service/tenancy/rate_limit.h"

namespace nnhal::service {

struct Account {
  Account(std::string holder, const Limits& limits);

  const Quota& operator[](Resource resource) const { return quotas[static_cast<size_t>(resource)]; }

  uint64_t id = UniqueId();
  std::string name;  // Its peer's, or its socket's.
  Limits limits;
  std::array<Quota, kResourceNames.size()> quotas;
  mutable RateLimit calls;
};

// The other end of a connection, as the kernel or TLS vouches for it.
struct Peer {
  absl::StatusOr<Charge> Take(Resource resource, int64_t amount = 1) const {
    return (*account)[resource].Take(amount);
  }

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

// Thread-safe.
class Accounts {
 public:
  explicit Accounts(Policy policy) : policy_(std::move(policy)) {}

  // `name` came in on the listening socket at `address`. That socket's rules come before its own.
  Peer Identify(const std::string& name, const std::string& address);

  std::vector<std::shared_ptr<const Account>> All() const;

 private:
  const Policy policy_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Account>> accounts_;
};

}  // namespace nnhal::service
