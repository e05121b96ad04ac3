#include "service/tenancy/accounts.h"

#include "hal/base/text.h"

namespace nnhal::service {
namespace {

std::string QuotaLabel(std::string_view quota, const std::string& holder) {
  return Text("the ", quota, " quota of ", Quoted(holder));
}

}  // namespace

Account::Account(std::string holder, const Limits& limits)
    : name(std::move(holder)),
      limits(limits),
      calls(QuotaLabel(kCallRateName, name), limits[kCallRate]) {
  for (size_t i = 0; i < quotas.size(); ++i) {
    quotas[i] = {QuotaLabel(kResourceNames[i], name), limits[i]};
  }
}

Peer Accounts::Identify(const std::string& name, const std::string& address) {
  const std::string socket = "socket:" + address;
  const std::string& holder = policy_.HasQuota(socket) ? socket : name;
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Account>& known = accounts_[holder];
  if (known == nullptr) known = std::make_shared<Account>(holder, policy_.LimitsOf(holder));
  return {name, known, policy_.RankOf(socket).value_or(policy_.RankOf(name).value_or(0))};
}

std::vector<std::shared_ptr<const Account>> Accounts::All() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const Account>> all;
  for (const auto& [holder, account] : accounts_) {
    if (account != nullptr) all.push_back(account);
  }
  return all;
}

}  // namespace nnhal::service
