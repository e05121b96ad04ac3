#include "hal/limits.h"
#include "service/lease_table.h"
#include "tests/support/status_matchers.h"

namespace nnhal::service {
namespace {

constexpr uid_t kOwner = 1000;
constexpr uid_t kStranger = 1001;
constexpr std::chrono::seconds kTimeout{60};
constexpr absl::StatusCode kNotFound = absl::StatusCode::kNotFound;

class LeaseTest : public testing::Test {
 protected:
  LeaseTable leases{kTimeout};
  const std::string id = *leases.Open(kOwner);
  const std::shared_ptr<const Memory> pool = *Memory::CreatePrivate(1);
};

TEST_F(LeaseTest, AnotherUserCanNeitherUseNorCloseIt) {
  EXPECT_TRUE(Fails(leases.Use(id, kStranger), kNotFound, "no such lease"));
  EXPECT_TRUE(Fails(leases.Close(id, kStranger), kNotFound, "no such lease"));
  ASSERT_OK(leases.Use(id, kOwner));
}

TEST_F(LeaseTest, AHandleWorksOnlyInItsLeaseAndOnlyOnce) {
  ASSERT_OK_AND_ASSIGN(const auto lease, leases.Use(id, kOwner));
  ASSERT_OK_AND_ASSIGN(const auto other, leases.Use(*leases.Open(kOwner), kOwner));
  ASSERT_OK_AND_ASSIGN(const uint64_t handle, lease->Add(pool));
  EXPECT_NE(*other->Add(pool), handle);
  EXPECT_TRUE(IsRefused(other->FindPool(handle), "no pool"));
  EXPECT_TRUE(IsRefused(other->Release(handle), "no handle"));
  EXPECT_TRUE(IsRefused(lease->FindModel(handle), "no model"));
  EXPECT_EQ(*lease->FindPool(handle), pool);
  ASSERT_OK(lease->Release(handle));
  EXPECT_NE(*lease->Add(pool), handle);
  EXPECT_TRUE(IsRefused(lease->Release(handle), "no handle"));
}

TEST_F(LeaseTest, ClosingFreesEverythingAndCancelsRuns) {
  ASSERT_OK_AND_ASSIGN(const auto lease, leases.Use(id, kOwner));
  ASSERT_OK(lease->Add(pool));
  ASSERT_OK(leases.Close(id, kOwner));
  EXPECT_EQ(pool.use_count(), 1);
  EXPECT_TRUE(lease->ended().stop_requested());
  EXPECT_TRUE(Fails(lease->Add(pool), kNotFound, "ended"));
}

TEST_F(LeaseTest, EndsWhenIdleButNotWhileInUse) {
  leases.EndIdle(DeadlineAfter(kTimeout / 2));
  ASSERT_OK_AND_ASSIGN(auto in_use, leases.Use(id, kOwner));
  leases.EndIdle(DeadlineAfter(kTimeout * 2));
  EXPECT_FALSE(in_use->ended().stop_requested());
  in_use = nullptr;
  leases.EndIdle(DeadlineAfter(kTimeout * 2));
  EXPECT_TRUE(Fails(leases.Use(id, kOwner), kNotFound, "no such lease"));
}

TEST_F(LeaseTest, LimitsHoldForEachUserAndLease) {
  constexpr absl::StatusCode kExhausted = absl::StatusCode::kResourceExhausted;
  ASSERT_OK_AND_ASSIGN(const auto lease, leases.Use(id, kOwner));
  for (int i = 0; i < kMaxHandlesPerLease; ++i) ASSERT_OK(lease->Add(pool));
  EXPECT_TRUE(Fails(lease->Add(pool), kExhausted, "pools and models"));
  for (int i = 1; i < kMaxLeasesPerUser; ++i) ASSERT_OK(leases.Open(kOwner));
  EXPECT_TRUE(Fails(leases.Open(kOwner), kExhausted, "leases"));
  ASSERT_OK(leases.Open(kStranger));
  ASSERT_OK(leases.Close(id, kOwner));
  ASSERT_OK(leases.Open(kOwner));
}

}  // namespace
}  // namespace nnhal::service
