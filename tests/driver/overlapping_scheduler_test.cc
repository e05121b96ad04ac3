#include "driver/runtime/overlapping_scheduler.h"

#include <atomic>
#include <deque>
#include <future>
#include <semaphore>
#include <thread>

#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

constexpr int kQueues = 4;

// A job of one turn, which lasts until the test ends it.
class HeldJob {
 public:
  HeldJob(Scheduler& scheduler, const Tenant& tenant, Priority priority = Priority::kMedium,
          ExecuteOptions options = {})
      : share_(scheduler.ShareOf(tenant)), options_(std::move(options)) {
    const int64_t load = scheduler.load();
    outcome_ = std::async(std::launch::async, [&scheduler, this, priority] {
      return scheduler.Run(*share_, priority, options_, [this](Turn& turn) {
        turn_ = &turn;
        turn_.notify_all();
        ends_.acquire();
        return false;
      });
    });
    while (scheduler.load() == load) std::this_thread::yield();
  }
  ~HeldJob() { ends_.release(); }

  // Waits for it to start.
  Turn& turn() {
    turn_.wait(nullptr);
    return *turn_;
  }

  // It may be wrong about one that is very slow to start, which makes no test fail.
  bool IsHeldBack() const {
    std::this_thread::sleep_for(milliseconds(10));
    return turn_ == nullptr;
  }

  absl::Status End() {
    ends_.release();
    return outcome_.get();
  }

 private:
  const std::shared_ptr<Share> share_;
  const ExecuteOptions options_;
  std::atomic<Turn*> turn_ = nullptr;
  std::counting_semaphore<> ends_{0};
  std::future<absl::Status> outcome_;
};

class OverlappingSchedulerTest : public testing::Test {
 protected:
  OverlappingScheduler scheduler{kQueues};
};

TEST_F(OverlappingSchedulerTest, ClientsOverlapOnQueuesOfTheirOwnUntilThereAreNoMore) {
  std::deque<HeldJob> jobs;
  for (uint64_t id = 0; id < kQueues; ++id)
    EXPECT_EQ(jobs.emplace_back(scheduler, Tenant{.client = id}).turn().queue, id);
  HeldJob last(scheduler, {.client = kQueues});
  EXPECT_TRUE(last.IsHeldBack());
  jobs[2].turn().clocked = nanoseconds(1);
  ASSERT_OK(jobs[2].End());
  EXPECT_EQ(last.turn().queue, 2);
}

TEST_F(OverlappingSchedulerTest, ATurnIsExtendedOnlyWhileItIsAloneAndWanted) {
  std::stop_source stop;
  {
    HeldJob job(scheduler, {}, Priority::kMedium, {.cancellation = stop.get_token()});
    EXPECT_FALSE(job.turn().is_shared);
    EXPECT_TRUE(job.turn().extend());
    stop.request_stop();
    EXPECT_FALSE(job.turn().extend());
  }
  HeldJob first(scheduler, {});
  EXPECT_TRUE(first.turn().extend());
  HeldJob second(scheduler, {.client = 2});
  EXPECT_TRUE(second.turn().is_shared);
  EXPECT_FALSE(first.turn().extend());
  EXPECT_FALSE(second.turn().extend());
}

TEST_F(OverlappingSchedulerTest, ALowerRankWaitsThoughQueuesAreFree) {
  HeldJob high(scheduler, {.rank = 1, .client = 1}, Priority::kLow);
  HeldJob low(scheduler, {.client = 2}, Priority::kHigh);
  EXPECT_TRUE(low.IsHeldBack());
  ASSERT_OK(high.End());
  EXPECT_EQ(low.turn().queue, 0);
}

TEST_F(OverlappingSchedulerTest, PriorityHoldsBackOnlyTheSameClient) {
  HeldJob high(scheduler, {.client = 1}, Priority::kHigh);
  HeldJob other(scheduler, {.client = 2}, Priority::kLow);
  EXPECT_EQ(other.turn().queue, 1);
  HeldJob low(scheduler, {.client = 1}, Priority::kLow);
  EXPECT_TRUE(low.IsHeldBack());
  ASSERT_OK(high.End());
  EXPECT_EQ(low.turn().queue, 0);
}

TEST_F(OverlappingSchedulerTest, ThoseWhoAreAheadHaveOneQueueBetweenThem) {
  HeldJob rival(scheduler, {.account = 1, .client = 1});
  rival.turn();
  const std::shared_ptr<Share> greedy = scheduler.ShareOf({.account = 2, .client = 2});
  greedy->Charge(std::chrono::hours(1));
  HeldJob first(scheduler, {.account = 2, .client = 2});
  EXPECT_EQ(first.turn().queue, 1);
  HeldJob second(scheduler, {.account = 2, .client = 3});
  EXPECT_TRUE(second.IsHeldBack());
  ASSERT_OK(first.End());
  EXPECT_EQ(second.turn().queue, 1);
}

TEST_F(OverlappingSchedulerTest, ASharedTurnIsChargedByTheDevicesClock) {
  HeldJob first(scheduler, {.client = 1});
  HeldJob second(scheduler, {.client = 2});
  second.turn().clocked = nanoseconds(7);
  ASSERT_OK(second.End());
  EXPECT_EQ(scheduler.ShareOf({.client = 2})->used, nanoseconds(7));
}

TEST_F(OverlappingSchedulerTest, AnAccountGainsNothingByHavingMoreClients) {
  std::atomic<int64_t> used[2] = {};
  std::atomic<int> turns_left = 1500;
  std::vector<std::jthread> clients;
  for (uint64_t id = 0; id < kQueues; ++id) {
    const uint64_t account = id == 0 ? 0 : 1;
    clients.emplace_back([&, account, share = scheduler.ShareOf({0, account, id})] {
      ASSERT_OK(scheduler.Run(*share, Priority::kMedium, {}, [&](Turn&) {
        const auto start = BootClock::now();
        std::this_thread::sleep_for(milliseconds(1));
        used[account] += (BootClock::now() - start).count();
        return --turns_left > 0;
      }));
    });
  }
  clients.clear();
  EXPECT_NEAR(static_cast<double>(used[0]) / static_cast<double>(used[0] + used[1]), 0.5, 0.1);
}

TEST_F(OverlappingSchedulerTest, WorkThatIsNoLongerWantedLeavesAtOnce) {
  HeldJob high(scheduler, {.rank = 1});
  std::stop_source stop;
  HeldJob cancelled(scheduler, {}, Priority::kHigh, {.cancellation = stop.get_token()});
  stop.request_stop();
  EXPECT_TRUE(Fails(cancelled.End(), absl::StatusCode::kCancelled, "cancelled"));
  const absl::Status late = scheduler.Run(*scheduler.ShareOf({}), Priority::kHigh,
                                          {.deadline = DeadlineAfter(milliseconds(2))},
                                          [](Turn&) { return GeneralFailure("it ran"); });
  EXPECT_TRUE(Fails(late, absl::StatusCode::kDeadlineExceeded, "deadline"));
  EXPECT_EQ(scheduler.load(), 1);
}

TEST_F(OverlappingSchedulerTest, AQueueHasOneJobAtATimeAndComesBackAfterAFailure) {
  int64_t turns[kQueues] = {};  // Unguarded.
  std::atomic<int64_t> counted = 0;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (uint64_t id = 0; id < 8; ++id) {
    threads.emplace_back([&, id] {
      for (int run = 0; run < 300; ++run) {
        int done = 0;
        const ExecuteOptions options = {
            .deadline = run % 3 == 0 ? DeadlineAfter(std::chrono::microseconds(run)) : kNoDeadline};
        const absl::Status status =
            scheduler.Run(*scheduler.ShareOf({id == 0 ? 1 : 0, id % 3, id % 6}),
                          run % 2 == 0 ? Priority::kLow : Priority::kHigh, options,
                          [&](Turn& turn) -> absl::StatusOr<bool> {
                            ++turns[turn.queue];
                            turn.extend();
                            if (++done == 2 && run % 7 == 0) return GeneralFailure("broken");
                            return done < 5;
                          });
        ASSERT_EQ(status.ok(), done == 5);
        counted += done;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(turns[0] + turns[1] + turns[2] + turns[3], counted);
  EXPECT_EQ(scheduler.load(), 0);
}

}  // namespace
}  // namespace nnhal::driver
