#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "service/tenancy/lease.h"
#include "tests/support/status_matchers.h"

namespace nnhal::service {
namespace {

constexpr int64_t kSize = 4 << 20;

Policy QuotaOfOnePool() {
  Policy policy;
  policy.AddQuota("default", "memory=4M").IgnoreError();
  return policy;
}

class LeftoversTest : public testing::Test {
 protected:
  absl::StatusOr<uint64_t> HandOver(const Memory& file, int64_t size = kSize) {
    const auto map = [&] {
      return Memory::MapShared(UniqueFd(dup(file.fd())), 0, size, file.protection());
    };
    return lease.AddPool(size, map, Lease::FileOwner::kClient);
  }

  // As a run does, whether it reads or writes.
  void TouchAndRelease(uint64_t handle) {
    {
      const std::shared_ptr<const Memory> pool = lease.Find<const Memory>(handle).value();
      ASSERT_EQ(madvise(pool->data(), pool->size(), MADV_POPULATE_READ), 0);
    }
    ASSERT_OK(lease.Release(handle));
  }

  int64_t held() {
    accounts.leftovers()->Collect();
    return accounts.budget().memory.used();
  }

  Accounts accounts{QuotaOfOnePool()};
  Lease lease{accounts.Identify("user:1", "")};
  std::shared_ptr<Memory> file = Memory::CreateShared(kSize).value();
};

TEST_F(LeftoversTest, FilledHolesStayChargedUntilTheFileIsGone) {
  ASSERT_OK(lease.Release(HandOver(*file).value()));
  EXPECT_EQ(held(), 0);
  TouchAndRelease(HandOver(*file).value());
  lease.End();
  EXPECT_EQ(held(), kSize);
  file = nullptr;
  EXPECT_EQ(held(), 0);
  EXPECT_EQ(lease.owner().account->watches.used(), 0);
}

TEST_F(LeftoversTest, SoDoHolesThatWerePunchedAfterTheHandover) {
  std::fill_n(file->data(), kSize, std::byte{1});
  const uint64_t handle = HandOver(*file).value();
  ASSERT_EQ(fallocate(file->fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, kSize), 0);
  TouchAndRelease(handle);
  EXPECT_EQ(held(), kSize);
}

TEST_F(LeftoversTest, AFileIsChargedOnceAndOnlyWhereTheDaemonHadIt) {
  std::fill_n(file->data(), kSize, std::byte{1});
  for (int i = 0; i < 5; ++i) TouchAndRelease(HandOver(*file, kSize / 4).value());
  EXPECT_EQ(held(), kSize / 4);
}

TEST_F(LeftoversTest, TheyCrowdOutNewPoolsOnlyPastAQuotaOfTheirOwn) {
  std::shared_ptr<Memory> second = Memory::CreateShared(kSize).value();
  TouchAndRelease(HandOver(*file).value());
  TouchAndRelease(HandOver(*second).value());
  EXPECT_TRUE(Fails(HandOver(*file), absl::StatusCode::kResourceExhausted, "memory quota"));
  second = nullptr;
  ASSERT_OK(HandOver(*file));
}

TEST_F(LeftoversTest, AReleaseMakesRoomInTheQuotaEvenIfTheBudgetIsNearlyFull) {
  const uint64_t handle = HandOver(*file).value();
  const Account& account = *lease.owner().account;
  const Charge rest =
      account.all_memory.Take(accounts.budget().most_memory - kSize * 3 / 2).value();
  TouchAndRelease(handle);
  EXPECT_EQ(account[Resource::kMemory].used(), 0);
  EXPECT_EQ(account.leftovers.used(), kSize);
}

TEST_F(LeftoversTest, ASealedFileLeavesNothingUnlessItHadHoles) {
  const std::shared_ptr<Memory> whole = Memory::CreateShared(kSize).value();
  std::fill_n(whole->data(), kSize, std::byte{1});
  ASSERT_OK(whole->Seal());
  TouchAndRelease(HandOver(*whole).value());
  EXPECT_EQ(held(), 0);
  ASSERT_OK(file->Seal());
  TouchAndRelease(HandOver(*file).value());
  EXPECT_EQ(held(), kSize);
}

TEST_F(LeftoversTest, ACacheFileInMemoryIsChargedBeforeItIsWritten) {
  const Account& account = *lease.owner().account;
  ASSERT_OK(accounts.leftovers()->ChargeWrite(file->fd(), kSize / 2, account));
  ASSERT_OK(accounts.leftovers()->ChargeWrite(file->fd(), kSize, account));
  EXPECT_FALSE(accounts.leftovers()->ChargeWrite(file->fd(), kSize + 1, account).ok());
  EXPECT_EQ(held(), kSize);
}

}  // namespace
}  // namespace nnhal::service
