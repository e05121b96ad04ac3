#include <thread>

#include "service/tenancy/lease_table.h"
#include "tests/support/status_matchers.h"

namespace nnhal::service {
namespace {

constexpr std::chrono::seconds kTimeout{60};
constexpr absl::StatusCode kNotFound = absl::StatusCode::kNotFound;

Policy TestPolicy() {
  Policy policy;
  policy.AddQuota("default", "leases=20,models=7").IgnoreError();
  policy.AddQuota("user:1000", "memory=2K").IgnoreError();
  policy.AddQuota("socket:unix:/guests", "models=1").IgnoreError();
  policy.AddRank("user:root", "3").IgnoreError();
  policy.AddRank("socket:unix:/guests", "-1").IgnoreError();
  return policy;
}

class LeaseTest : public testing::Test {
 protected:
  Accounts accounts{TestPolicy()};
  const Peer owner = accounts.Identify("user:1000", "unix:/main");
  const Peer stranger = accounts.Identify("user:1001", "unix:/main");
  LeaseTable leases{kTimeout};
  const std::string id = *leases.Open(owner);
  const std::shared_ptr<const Memory> pool = *Memory::CreatePrivate(1);
};

TEST_F(LeaseTest, AnotherUserOrAccountCanNeitherUseNorCloseIt) {
  for (const Peer& other : {stranger, accounts.Identify(owner.name, "unix:/guests")}) {
    EXPECT_TRUE(Fails(leases.Use(id, other), kNotFound, "no such lease"));
    EXPECT_TRUE(Fails(leases.Close(id, other), kNotFound, "no such lease"));
  }
  ASSERT_OK(leases.Use(id, owner));
}

TEST_F(LeaseTest, AHandleWorksOnlyInItsLeaseAndOnlyOnce) {
  ASSERT_OK_AND_ASSIGN(const auto lease, leases.Use(id, owner));
  ASSERT_OK_AND_ASSIGN(const auto other, leases.Use(*leases.Open(owner), owner));
  ASSERT_OK_AND_ASSIGN(const uint64_t handle, lease->Add<const Memory>(pool));
  EXPECT_NE(*other->Add<const Memory>(pool), handle);
  EXPECT_TRUE(IsRefused(other->Find<const Memory>(handle), "no pool"));
  EXPECT_TRUE(IsRefused(other->Release(handle), "no handle"));
  EXPECT_TRUE(IsRefused(lease->Find<const ServedModel>(handle), "no model"));
  EXPECT_EQ(*lease->Find<const Memory>(handle), pool);
  ASSERT_OK(lease->Release(handle));
  EXPECT_NE(*lease->Add<const Memory>(pool), handle);
  EXPECT_TRUE(IsRefused(lease->Release(handle), "no handle"));
}

TEST_F(LeaseTest, ClosingFreesEverythingAndCancelsRuns) {
  ASSERT_OK_AND_ASSIGN(const auto lease, leases.Use(id, owner));
  ASSERT_OK(lease->Add<const Memory>(pool));
  ASSERT_OK(leases.Close(id, owner));
  EXPECT_EQ(pool.use_count(), 1);
  EXPECT_TRUE(lease->ended().stop_requested());
  EXPECT_TRUE(Fails(lease->Add<const Memory>(pool), kNotFound, "ended"));
}

TEST_F(LeaseTest, EndsWhenIdleButNotWhileInUse) {
  leases.EndIdle(DeadlineAfter(kTimeout / 2));
  ASSERT_OK_AND_ASSIGN(auto in_use, leases.Use(id, owner));
  leases.EndIdle(DeadlineAfter(kTimeout * 2));
  EXPECT_FALSE(in_use->ended().stop_requested());
  in_use = nullptr;
  leases.EndIdle(DeadlineAfter(kTimeout * 2));
  EXPECT_TRUE(Fails(leases.Use(id, owner), kNotFound, "no such lease"));
}

TEST_F(LeaseTest, APoolIsChargedBeforeItIsMadeAndForAsLongAsItIsUsed) {
  ASSERT_OK_AND_ASSIGN(const auto lease, leases.Use(id, owner));
  int made = 0;
  const auto add = [&] {
    return lease->AddPool(1500, [&] { return ++made, Memory::CreateShared(1500); });
  };
  ASSERT_OK_AND_ASSIGN(const uint64_t handle, add());
  ASSERT_OK_AND_ASSIGN(auto in_use, lease->Find<const Memory>(handle));
  ASSERT_OK(lease->Release(handle));
  EXPECT_TRUE(
      Fails(add(), absl::StatusCode::kResourceExhausted, "memory quota of \"user:1000\" is 2 KiB"));
  EXPECT_EQ(made, 1);
  in_use = nullptr;
  ASSERT_OK(add());
}

TEST_F(LeaseTest, ASocketsRulesComeBeforeAUsers) {
  const Peer root = accounts.Identify("user:0", "unix:/main");
  const Peer guest = accounts.Identify("user:0", "unix:/guests");
  EXPECT_EQ(std::tuple(owner.rank, root.rank, guest.rank), std::tuple(0, 3, -1));
  EXPECT_EQ(guest.account, accounts.Identify("user:5", "unix:/guests").account);
  EXPECT_NE(root.account, owner.account);
  EXPECT_FALSE(guest.Take(Resource::kModels, 2).ok());
  ASSERT_OK(owner.Take(Resource::kModels, 7));
  EXPECT_FALSE(owner.Take(Resource::kModels, 8).ok());
}

TEST_F(LeaseTest, SurvivesUseAndClosingFromManyThreads) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < 50; ++round) {
        ASSERT_OK_AND_ASSIGN(const std::string shared, leases.Open(stranger));
        const std::jthread closer([&] { leases.Close(shared, stranger).IgnoreError(); });
        if (const auto lease = leases.Use(shared, stranger); lease.ok()) {
          (*lease)->Release((*lease)->Add<const Memory>(pool).value_or(0)).IgnoreError();
        }
        leases.EndIdle(BootClock::now());
      }
    });
  }
  threads.clear();
  EXPECT_EQ((*stranger.account)[Resource::kLeases].used(), 0);
  EXPECT_EQ(pool.use_count(), 1);
}

TEST(PolicyTest, NamesWhatIsWrong) {
  Policy policy;
  EXPECT_TRUE(IsRefused(policy.AddQuota("bob", "models=1"), "\"bob\" is not user:ID"));
  EXPECT_TRUE(IsRefused(policy.AddQuota("user:no such", "models=1"), "no user \"no such\""));
  EXPECT_TRUE(IsRefused(policy.AddQuota("default", "ram=1"), "quotas: memory models"));
  for (const char* amount : {"memory=-1", "memory=2X", "memory", "memory=9999999T"}) {
    EXPECT_TRUE(IsRefused(policy.AddQuota("default", amount), "is not an amount"));
  }
  EXPECT_TRUE(IsRefused(policy.AddRank("user:1", "high"), "integer"));
  ASSERT_OK(policy.AddRank("socket:unix:/a", "1"));
  EXPECT_TRUE(IsRefused(policy.CheckSockets({"unix:/b"}), "names no address"));
}

}  // namespace
}  // namespace nnhal::service
