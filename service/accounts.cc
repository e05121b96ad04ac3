#include "service/accounts.h"

#include "hal/text.h"

namespace nnhal::service {

Peer Accounts::Identify(const std::string& name, const std::string& address) {
  const std::string socket = "socket:" + address;
  const std::string& holder = policy_.HasQuota(socket) ? socket : name;
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Account>& known = accounts_[holder];
  if (known == nullptr) {
    const Limits limits = policy_.LimitsOf(holder);
    auto account = std::make_shared<Account>();
    for (size_t i = 0; i < limits.size(); ++i) {
      account->quotas[i] = {Text("the ", kResourceNames[i], " quota of ", Quoted(holder)),
                            limits[i]};
    }
    known = std::move(account);
  }
  return {name, known, policy_.RankOf(socket).value_or(policy_.RankOf(name).value_or(0))};
}

}  // namespace nnhal::service
