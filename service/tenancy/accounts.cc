#include "service/tenancy/accounts.h"

#include "hal/base/text.h"

namespace nnhal::service {
namespace {

using Sources = std::vector<QuotaOptions::Source>;

constexpr int64_t kConnectionsPerSecond = 2000;
constexpr int64_t kHandshakesPerSecond = 250;
constexpr int64_t kWastePerSecond = 2000;

// The daemon's records of each, and the kernel's. A mapping also takes whole pages.
constexpr int64_t kBytesPerMapping = 8 << 10;
constexpr int64_t kBytesPerDescriptor = 4 << 10;
constexpr int64_t kBytesPerLease = 4 << 10;
constexpr int64_t kBytesPerModel = 8 << 10;

std::string QuotaLabel(std::string_view quota, const std::string& holder) {
  return Text("the ", quota, " quota of ", Quoted(holder));
}

Quota PartOf(Sources sources) { return {"", INT64_MAX, {std::move(sources)}}; }

Sources SourcesOf(Resource resource, const Account& account) {
  switch (resource) {
    case Resource::kMemory:
      return {{account.all_memory}};
    case Resource::kModels:
      return {{account.overhead, kBytesPerModel}};
    case Resource::kPools:
      return {{account.mappings}};
    case Resource::kDescriptors:
      return {{account.all_descriptors}};
    case Resource::kLeases:
      return {{account.overhead, kBytesPerLease}};
    case Resource::kThreads:  // These are all on threads that are charged already.
    case Resource::kQueuedWork:
    case Resource::kPrepares:
      break;
  }
  return {};
}

}  // namespace

Account::Account(std::string holder, const Limits& limits, const Budget& budget,
                 std::shared_ptr<Leftovers> files)
    : name(std::move(holder)),
      limits(limits),
      all_memory(PartOf({{budget.memory}})),
      overhead(PartOf({{budget.overhead}})),
      mappings(PartOf({{budget.mappings}, {overhead, kBytesPerMapping}})),
      watches(PartOf({{budget.watches}, {overhead, kBytesPerDescriptor}})),
      all_descriptors(PartOf({{budget.descriptors}, {overhead, kBytesPerDescriptor}})),
      // A stack and its guard are two mappings.
      all_threads(PartOf({{budget.threads}, {mappings, 2}, {overhead, budget.bytes_per_thread}})),
      calls(QuotaLabel(kCallRateName, name), limits[kCallRate]),
      connections(Text("the rate of connections of ", Quoted(name)), kConnectionsPerSecond),
      handshakes(Text("the rate of TLS handshakes of ", Quoted(name)), kHandshakesPerSecond),
      waste("", kWastePerSecond),
      files(std::move(files)) {
  for (size_t i = 0; i < quotas.size(); ++i) {
    const auto resource = static_cast<Resource>(i);
    quotas[i] = {QuotaLabel(kResourceNames[i], name),
                 limits[i],
                 {SourcesOf(resource, *this), /*counts_bytes=*/resource == Resource::kMemory}};
  }
  const Quota& memory = (*this)[Resource::kMemory];
  leftovers = {Text("the limit on released files of ", Quoted(name)),
               memory.limit(),
               {{{all_memory}}, /*counts_bytes=*/true}};
  if (Leftovers* const all = this->files.get())
    collector = memory.AddCache([all] { all->Collect(); });
}

bool Account::IsBlank() const {
  return all_memory.used() == 0 && overhead.used() == 0 && calls.Used() == 0 &&
         connections.Used() == 0 && handshakes.Used() == 0 && waste.Used() == 0;
}

Accounts::Accounts(Policy policy, Budget budget)
    : policy_(std::move(policy)),
      budget_(std::move(budget)),
      leftovers_(budget_.has_one_client ? nullptr : std::make_shared<Leftovers>()) {}

Peer Accounts::Identify(const std::string& name, const std::string& address) {
  const std::string socket = "socket:" + address;
  const std::string& holder = policy_.HasQuota(socket) ? socket : name;
  const std::scoped_lock lock(mutex_);
  if (accounts_.size() >= next_sweep_) ForgetBlank();
  std::shared_ptr<const Account>& known = accounts_[holder];
  if (known == nullptr) {
    known =
        std::make_shared<Account>(holder, policy_.LimitsOf(holder, budget_), budget_, leftovers_);
  }
  return {name, known, policy_.RankOf(socket).value_or(policy_.RankOf(name).value_or(0))};
}

void Accounts::ForgetBlank() {
  constexpr size_t kLeastToSweep = 64;
  std::erase_if(accounts_, [](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->IsBlank();
  });
  next_sweep_ = 2 * accounts_.size() + kLeastToSweep;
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
