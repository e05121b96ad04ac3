// Who is calling, and what that is charged to.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "hal/quota.h"
#include "hal/unique_id.h"
#include "service/policy.h"

namespace nnhal::service {

struct Account {
  const Quota& operator[](Resource resource) const { return quotas[static_cast<size_t>(resource)]; }

  uint64_t id = UniqueId();
  std::array<Quota, kResourceNames.size()> quotas;
};

// The other end of a connection, as the kernel or TLS vouches for it.
struct Peer {
  absl::StatusOr<Charge> Take(Resource resource, int64_t amount = 1) const {
    return (*account)[resource].Take(amount);
  }

  bool operator==(const Peer&) const = default;

  std::string name;  // Such as user:1000.
  std::shared_ptr<const Account> account;
  int rank = 0;
};

// Thread-safe.
class Accounts {
 public:
  explicit Accounts(Policy policy) : policy_(std::move(policy)) {}

  // `name` came in on the listening socket at `address`. That socket's rules come before its own.
  Peer Identify(const std::string& name, const std::string& address);

 private:
  const Policy policy_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Account>> accounts_;
};

}  // namespace nnhal::service
