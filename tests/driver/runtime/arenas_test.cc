#include <thread>

#include "driver/runtime/buffer_pool.h"
#include "tests/driver/discrete_backend.h"
#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

constexpr int64_t kMega = 1 << 20;

// A prepared model, as far as its memory goes.
struct Runner {
  Runner(Arenas& arenas, const Tenant& tenant) : borrower(arenas, tenant) {}

  // Takes buffers of these sizes at once, and leaves `mark` at the start and end of each. Returns
  // them, and adds up the marks that it finds.
  std::vector<Buffer*> Run(const std::vector<int64_t>& sizes, uint8_t mark = 0) {
    std::vector<Buffer*> buffers;
    {
      std::vector<PooledBuffer> taken;
      for (const int64_t size : sizes) {
        Buffer* buffer = taken.emplace_back(pool.Take(size).value()).get();
        for (const int64_t at : {int64_t{0}, buffer->size() - 1}) {
          std::byte byte{};
          EXPECT_EQ(buffer->Read(at, {&byte, 1}), absl::OkStatus());
          found += std::to_integer<int>(std::exchange(byte, std::byte{mark}));
          EXPECT_EQ(buffer->Write(at, {&byte, 1}), absl::OkStatus());
        }
        buffers.push_back(buffer);
      }
    }
    pool.EndRun();
    return buffers;
  }

  Borrower borrower;
  BufferPool pool{borrower};
  int found = 0;
};

class ArenasTest : public testing::Test {
 protected:
  static void AwaitEndOfReservation() { std::this_thread::sleep_for(Arenas::kReservedFor); }

  DiscreteBackend backend;
  const std::atomic<int>& allocations = backend.counters.allocations;
  const Quota quota{"the quota", 100 * kMega};
  const Tenant tenant = {.account = 1, .client = 1, .memory = quota};
  Arenas arenas{backend};
};

TEST_F(ArenasTest, ARepeatedRunGetsTheSameBuffersAsItLeftThem) {
  Runner model(arenas, tenant);
  const std::vector<int64_t> sizes = {kMega, 100, 4 * kMega, kMega};
  const std::vector<Buffer*> first = model.Run(sizes, 1);
  model.found = 0;
  EXPECT_EQ(model.Run(sizes), first);
  EXPECT_EQ(allocations, 4);
  EXPECT_EQ(model.found, 8);
}

TEST_F(ArenasTest, AllShapesAndModelsOfAClientShareOneThatGrows) {
  Runner model(arenas, tenant);
  for (int64_t size = kMega; size <= 8 * kMega; size += kMega) model.Run({size});
  EXPECT_EQ(quota.used(), 8 * kMega);
  EXPECT_EQ(model.borrower.bytes(), 8 * kMega);

  Runner other(arenas, tenant);
  other.Run({kMega});
  EXPECT_EQ(allocations, 8);
  EXPECT_EQ(model.borrower.bytes(), 0);
}

TEST_F(ArenasTest, OnePassesAtOnceWithinAnAccountIfAsked) {
  Runner first(arenas, tenant);
  first.Run({kMega}, 1);
  const int before = allocations;
  Runner second(arenas, {.account = 1, .client = 2, .memory = quota});
  const PooledBuffer arena = second.pool.Take(kMega, Staging::kNone, Handover::kAtOnce).value();
  EXPECT_EQ(allocations, before);
  std::byte byte{1};
  ASSERT_OK(arena.get()->Read(0, {&byte, 1}));
  EXPECT_EQ(byte, std::byte{0});
}

TEST_F(ArenasTest, OnePassesToAnotherClientClearedAndAtItsExpense) {
  const Quota of_stranger("another quota", 100 * kMega);
  Runner model(arenas, tenant);
  Runner neighbour(arenas, {.account = 1, .client = 2, .memory = quota});
  Runner stranger(arenas, {.account = 2, .client = 3, .memory = of_stranger});
  model.Run({8 * kMega}, 1);
  AwaitEndOfReservation();
  neighbour.Run({5 * kMega}, 2);
  AwaitEndOfReservation();
  stranger.Run({8 * kMega}, 3);
  EXPECT_EQ(allocations, 1);
  EXPECT_EQ(neighbour.found + stranger.found, 0);
  EXPECT_EQ(quota.used(), 0);
  EXPECT_EQ(of_stranger.used(), 8 * kMega);
}

TEST_F(ArenasTest, IdleOnesMakeWayForAnyChargeOfAnotherAccountThatTheBudgetLacks) {
  const Quota budget = Quota::Budget("the budget", 10 * kMega, {});
  Runner model(arenas, {.account = 1, .memory = Quota("", INT64_MAX, {{{budget}}})});
  model.Run({8 * kMega});
  ASSERT_OK(Quota("", INT64_MAX, {{{budget}}}).Take(5 * kMega));
  EXPECT_EQ(budget.used(), 0);
}

TEST_F(ArenasTest, IdleOnesMakeWayForWhatTheQuotaCouldNotHoldBesideThem) {
  Runner neighbour(arenas, {.account = 1, .client = 2, .memory = quota});
  neighbour.Run({40 * kMega});
  Runner model(arenas, tenant);
  model.Run({80 * kMega});
  EXPECT_EQ(quota.used(), 80 * kMega);
  EXPECT_TRUE(Fails(model.pool.Take(101 * kMega), absl::StatusCode::kResourceExhausted, "quota"));
}

TEST_F(ArenasTest, OneGoesWithItsModel) {
  Runner(arenas, tenant).Run({kMega, 100});
  EXPECT_EQ(quota.used(), 0);
}

TEST_F(ArenasTest, OneThatIsIdleOrFarTooLargeGoesBackToTheSystem) {
  Runner idle(arenas, {.account = 1, .client = 2, .memory = quota});
  Runner busy(arenas, tenant);
  idle.Run({4 * kMega});
  busy.Run({16 * kMega});
  for (const Deadline end = DeadlineAfter(std::chrono::seconds(60));
       quota.used() != kMega && !HasPassed(end);) {
    busy.Run({kMega});
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  EXPECT_EQ(quota.used(), kMega);
}

}  // namespace
}  // namespace nnhal::driver
