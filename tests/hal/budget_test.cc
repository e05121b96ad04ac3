#include <thread>
#include <tuple>
#include <vector>

#include "hal/base/quota.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

constexpr absl::StatusCode kExhausted = absl::StatusCode::kResourceExhausted;

// All that it holds is idle.
struct Cache {
  Cache(const Quota& quota, int64_t amount)
      : charge(quota.Take(amount).value()),
        registration(quota.AddCache([this] { charge = Charge(); })) {}

  Charge charge;
  std::shared_ptr<const void> registration;
};

class BudgetTest : public testing::Test {
 protected:
  Quota NewAccount(int64_t limit = INT64_MAX) const { return {"a quota", limit, {{{budget}}}}; }

  int64_t TakeAll(const Quota& account) {
    while (true) {
      absl::StatusOr<Charge> charge = account.Take();
      if (!charge.ok()) return account.used();
      held.push_back(*std::move(charge));
    }
  }

  const Quota budget = Quota::Budget("the budget", 1800, {.reserve = 900});  // A share is 100.
  std::vector<Charge> held;
};

TEST_F(BudgetTest, NineAccountsGetTheirSharesAndLaterOnesHalfOfWhatIsLeft) {
  for (const int64_t expected : {900, 100, 100, 100, 100, 100, 100, 100, 100, 50, 25}) {
    EXPECT_EQ(TakeAll(NewAccount()), expected);
  }
  held.clear();
  EXPECT_EQ(budget.used(), 0);
}

TEST_F(BudgetTest, ARefusalSaysWhyAndWhetherTryingAgainCanHelp) {
  TakeAll(NewAccount());
  const absl::Status refusal = NewAccount().Take(101).status();
  EXPECT_TRUE(
      Fails(refusal, kExhausted, "the last 900 are kept for accounts that hold at most 100"));
  EXPECT_EQ(ErrorStatusOf(refusal), ErrorStatus::kResourceExhaustedTransient);
  EXPECT_EQ(ErrorStatusOf(NewAccount().Take(901).status()),
            ErrorStatus::kResourceExhaustedPersistent);
  EXPECT_TRUE(Fails(NewAccount(5).Take(6), kExhausted, "a quota is 5"));
}

TEST_F(BudgetTest, AQuotaTakesFromAllItsSourcesOrFromNone) {
  const Quota bytes("the bytes", 25);
  const Quota things("the things", 100, {{{budget}, {bytes, 10}}});
  ASSERT_OK_AND_ASSIGN(Charge two, things.Take(2));
  EXPECT_TRUE(Fails(things.Take(), kExhausted, "the bytes"));
  EXPECT_EQ(std::tuple(things.used(), budget.used(), bytes.used()), std::tuple(2, 2, 20));
  two.ReduceTo(1);
  EXPECT_EQ(std::tuple(things.used(), budget.used(), bytes.used()), std::tuple(1, 1, 10));
}

TEST_F(BudgetTest, AnAccountsOwnCachesGiveWayFirstAndThenThoseOfOthers) {
  const Quota account = NewAccount();
  const Cache of_another(NewAccount(), 500);
  const Cache own(account, 300);
  ASSERT_OK(account.Take(400));
  EXPECT_EQ(std::pair(own.charge.amount(), of_another.charge.amount()), std::pair(0L, 500L));
  ASSERT_OK(account.Take(900));
  EXPECT_EQ(budget.used(), 0);
}

TEST_F(BudgetTest, NoCacheGoesInVainOrForOneWhoHasMoreThanAShare) {
  const Cache modest(NewAccount(), 100);
  const Cache large(NewAccount(), 200);
  EXPECT_FALSE(NewAccount().Take(901).ok());
  EXPECT_FALSE(NewAccount(10).Take(11).ok());
  {
    const Quota greedy = NewAccount();
    const Charge kept = greedy.Take(500).value();
    EXPECT_FALSE(greedy.Take(401).ok());
  }
  EXPECT_EQ(budget.used(), 300);
  EXPECT_EQ(TakeAll(NewAccount()), 800);
  EXPECT_EQ(modest.charge.amount(), 100);
}

TEST_F(BudgetTest, ACacheMayEndItsOwnRegistration) {
  const Quota account = NewAccount(10);
  std::shared_ptr<const void> cache;
  cache = Bundle(account.AddCache([&] { cache = nullptr; }), account.Take(10).value());
  ASSERT_OK(account.Take(10));
}

TEST(TrimTest, WhatWasGivenBackIsTrimmedBeforeItCouldPassTheLimit) {
  int trims = 0;
  const Quota budget = Quota::Budget("the budget", 100, {.trim = [&] { ++trims; }});
  ASSERT_OK(budget.Take(60));
  ASSERT_OK(budget.Take(40));
  EXPECT_EQ(trims, 0);
  ASSERT_OK(budget.Take(1));
  ASSERT_OK(budget.Take(90));
  EXPECT_EQ(trims, 1);
}

TEST_F(BudgetTest, CachesComeAndGoWhileOthersAreShort) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([this, account = NewAccount()] {
      for (int round = 0; round < 500; ++round) {
        Charge idle = account.Take(400).value_or(Charge());
        const auto registration = account.AddCache([&] { idle = Charge(); });
        account.Take(400).IgnoreError();
        EXPECT_LE(budget.used(), 900);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(budget.used(), 0);
}

}  // namespace
}  // namespace nnhal
