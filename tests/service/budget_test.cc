#include <functional>
#include <vector>

#include "service/tenancy/accounts.h"
#include "tests/support/status_matchers.h"

namespace nnhal::service {
namespace {

constexpr int64_t kMebibyte = 1 << 20;
constexpr Capacity kSmall = {.memory_bytes = 1024 * kMebibyte,
                             .descriptors = 1024,
                             .threads = 4096,
                             .mappings = 4096,
                             .watches = 8192};

int64_t TakeAll(const Quota& quota, std::vector<Charge>& held) {
  for (int64_t amount = 1 << 30; amount > 0;) {
    absl::StatusOr<Charge> charge = quota.Take(amount);
    if (charge.ok()) {
      held.push_back(*std::move(charge));
    } else {
      amount /= 2;
    }
  }
  return quota.used();
}

TEST(DaemonBudgetTest, ANinthAccountGetsAShareOfEverything) {
  const auto of = [](Resource resource) {
    return [resource](const Account& account) { return account[resource]; };
  };
  const struct {
    std::function<Quota(const Account&)> quota;
    int64_t least;
  } kCases[] = {{of(Resource::kMemory), 45 * kMebibyte},
                {of(Resource::kModels), 500},
                {of(Resource::kPools), 100},
                {of(Resource::kDescriptors), 45},
                {of(Resource::kLeases), 1000},
                {&Account::all_threads, 50},
                {&Account::watches, 200}};
  for (const auto& [quota, least] : kCases) {
    SCOPED_TRACE(least);
    Accounts accounts(Policy(), Budget({}, kSmall));
    std::vector<Charge> held;
    for (int user = 0; user < 9; ++user) {
      EXPECT_GE(TakeAll(quota(*accounts.Identify(Text("user:", user), "").account), held), least);
    }
    const Budget& budget = accounts.budget();
    EXPECT_LT(budget.memory.used() + budget.overhead.used(), kSmall.memory_bytes);
    EXPECT_LT(budget.descriptors.used(), kSmall.descriptors);
    EXPECT_LT(budget.mappings.used(), kSmall.mappings);
  }
}

TEST(DaemonBudgetTest, SettingsDecideWhatTheFirstAccountGets) {
  const auto mebibytes = [](const BudgetSettings& settings, Capacity capacity = kSmall) {
    Accounts accounts(Policy(), Budget(settings, capacity));
    std::vector<Charge> held;
    return TakeAll((*accounts.Identify("user:1", "").account)[Resource::kMemory], held) / kMebibyte;
  };
  EXPECT_EQ(mebibytes({}), 416);
  EXPECT_EQ(mebibytes({.memory_bytes = 4096 * kMebibyte}), 416);
  EXPECT_EQ(mebibytes({.memory_bytes = 512 * kMebibyte}), 200);
  EXPECT_EQ(mebibytes({.device_bytes = 32 * kMebibyte}), 400);
  EXPECT_EQ(mebibytes({.reserve_percent = 0}), 512);  // Its quota.
  EXPECT_EQ(mebibytes({.has_one_client = true}), 832);
  EXPECT_EQ(mebibytes({}, {.memory_bytes = 65'536 * kMebibyte}), 32'768);
}

TEST(DaemonBudgetTest, AnAccountIsForgottenOnlyOnceItHoldsNothing) {
  Accounts accounts(Policy(), Budget({}, kSmall));
  const Peer connected = accounts.Identify("user:1", "");
  ASSERT_OK_AND_ASSIGN(const Charge kept, accounts.Identify("user:2", "").Take(Resource::kMemory));
  for (int i = 0; i < 1000; ++i) accounts.Identify(Text("address:", i), "");
  EXPECT_LT(accounts.All().size(), 100);
  EXPECT_EQ(accounts.Identify("user:1", "").account, connected.account);
  EXPECT_EQ((*accounts.Identify("user:2", "").account)[Resource::kMemory].used(), 1);
}

}  // namespace
}  // namespace nnhal::service
