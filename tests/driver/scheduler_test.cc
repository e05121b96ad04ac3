#include <atomic>
#include <future>
#include <string>

#include "driver/runtime/serial_scheduler.h"
#include "hal/base/fence.h"
#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

using std::chrono::milliseconds;

// Work queues up behind a slice that the test holds, so the order is the scheduler's alone.
class SchedulerTest : public testing::Test {
 protected:
  void SetUp() override {
    blocker_ = Submit({.rank = -100}, Priority::kLow, {}, [this] { return !gate_.Wait().ok(); });
  }
  void TearDown() override { Open(); }

  std::future<absl::Status> Submit(const Tenant& tenant, Priority priority,
                                   const ExecuteOptions& options,
                                   const std::function<absl::StatusOr<bool>()>& slice,
                                   Scheduler::Kind kind = {}) {
    const int64_t load = scheduler.load();
    auto outcome = std::async(std::launch::async, [=, this, share = scheduler.ShareOf(tenant)] {
      return scheduler.Run(*share, priority, options, [&](Turn&) { return slice(); }, kind);
    });
    while (scheduler.load() == load) std::this_thread::yield();
    return outcome;
  }

  // Each slice adds `name` to the log.
  void Add(char name, const Tenant& tenant, int slices = 1, Priority priority = Priority::kMedium,
           milliseconds each = {}, Scheduler::Kind kind = {}) {
    jobs_.push_back(Submit(
        tenant, priority, {},
        [=, this, left = slices]() mutable {
          std::this_thread::sleep_for(each);
          log += name;
          return --left > 0;
        },
        kind));
  }

  // Each slice adds its time to `used`, until all such jobs have had `slices_left` between them.
  void AddEndless(const Tenant& tenant, std::chrono::nanoseconds& used, int& slices_left) {
    jobs_.push_back(Submit(tenant, Priority::kMedium, {}, [&] {
      const auto start = BootClock::now();
      std::this_thread::sleep_for(milliseconds(1));
      used += BootClock::now() - start;
      return --slices_left > 0;
    }));
  }

  void Open() {
    gate_.Signal(absl::OkStatus());
    for (auto& job : std::exchange(jobs_, {})) EXPECT_EQ(job.get(), absl::OkStatus());
    if (blocker_.valid()) blocker_.get().IgnoreError();
  }

  SerialScheduler scheduler;
  std::string log;  // Unguarded, since slices never overlap.

 private:
  Fence gate_;
  std::future<absl::Status> blocker_;
  std::vector<std::future<absl::Status>> jobs_;
};

TEST_F(SchedulerTest, PrioritiesOrderOneClientsWorkAndThenAge) {
  Add('l', {}, 2, Priority::kLow);
  Add('m', {}, 2);
  Add('n', {}, 2);
  Add('h', {}, 2, Priority::kHigh);
  Open();
  EXPECT_EQ(log, "hhmmnnll");
}

TEST_F(SchedulerTest, PriorityCountsForNothingBetweenClientsAndRankForAll) {
  Add('a', {.client = 1}, 1, Priority::kLow);
  Add('b', {.client = 2}, 1, Priority::kHigh);
  Add('r', {.rank = 1, .client = 3}, 5, Priority::kLow, milliseconds(3));
  Open();
  EXPECT_EQ(log, "rrrrrab");
}

TEST_F(SchedulerTest, LongWorkYieldsToShortWorkBetweenSlices) {
  Add('L', {.client = 1}, 4, Priority::kHigh, milliseconds(5));
  Add('s', {.client = 2});
  Open();
  EXPECT_EQ(log, "LsLLL");
}

TEST_F(SchedulerTest, EqualJobsOfAnAccountDoNotAlternateAndHoldUpNoOther) {
  constexpr Scheduler::Kind kKind{1};
  Add('a', {.client = 1}, 3, Priority::kMedium, milliseconds(5), kKind);
  Add('b', {.client = 2}, 3, Priority::kMedium, milliseconds(5), kKind);
  Add('x', {.account = 1, .client = 3}, 1, Priority::kMedium, {}, kKind);
  Open();
  EXPECT_EQ(log, "axaabbb");
}

TEST_F(SchedulerTest, AnAccountGainsNothingByHavingMoreClientsOrJobs) {
  std::chrono::nanoseconds used[3] = {};
  int slices_left = 600;
  AddEndless({.account = 1, .client = 1}, used[0], slices_left);
  AddEndless({.account = 2, .client = 2}, used[1], slices_left);
  for (int i = 0; i < 3; ++i) AddEndless({.account = 2, .client = 3}, used[2], slices_left);
  Open();
  const auto total = static_cast<double>((used[0] + used[1] + used[2]).count());
  EXPECT_NEAR(used[0].count() / total, 0.5, 0.1);
  EXPECT_NEAR(used[1].count() / total, 0.25, 0.1);
}

TEST_F(SchedulerTest, ClientsThatCallBackToBackShareEquallyAndMayLeaveInMidTurn) {
  Open();
  std::chrono::nanoseconds used[3] = {};
  std::atomic<int> runs_left = 1500;
  std::vector<std::jthread> clients;
  clients.reserve(std::size(used));
  for (uint64_t id = 0; id < std::size(used); ++id) {
    clients.emplace_back([&, id, share = scheduler.ShareOf({.client = id})] {
      while (--runs_left > 0) {
        ASSERT_OK(scheduler.Run(*share, Priority::kMedium, {}, [&](Turn&) {
          const auto start = BootClock::now();
          std::this_thread::sleep_for(std::chrono::microseconds(200));
          used[id] += BootClock::now() - start;
          return false;
        }));
      }
    });
  }
  clients.clear();  // It would hang if the device were kept for one that has left.
  const auto total = static_cast<double>((used[0] + used[1] + used[2]).count());
  for (const auto time : used) EXPECT_NEAR(time.count() / total, 1.0 / 3, 0.15);
}

TEST_F(SchedulerTest, WorkThatIsNoLongerWantedLeavesTheQueueAtOnce) {
  const auto never = [] { return GeneralFailure("it ran"); };
  std::stop_source stop;
  auto cancelled = Submit({}, Priority::kHigh, {.cancellation = stop.get_token()}, never);
  stop.request_stop();
  EXPECT_TRUE(Fails(cancelled.get(), absl::StatusCode::kCancelled, "cancelled"));
  const auto late =
      scheduler.Run(*scheduler.ShareOf({}), Priority::kHigh,
                    {.deadline = DeadlineAfter(milliseconds(2))}, [&](Turn&) { return never(); });
  EXPECT_TRUE(Fails(late, absl::StatusCode::kDeadlineExceeded, "deadline"));
  EXPECT_EQ(scheduler.load(), 1);
}

TEST_F(SchedulerTest, AFailedSliceEndsItsOwnJobOnly) {
  auto failing = Submit({}, Priority::kHigh, {}, [] { return GeneralFailure("broken"); });
  Add('a', {}, 2);
  Open();
  EXPECT_TRUE(Fails(failing.get(), absl::StatusCode::kInternal, "broken"));
  EXPECT_EQ(log, "aa");
}

TEST_F(SchedulerTest, ASliceThatRunsOutOfMemoryEndsItsOwnJobOnly) {
  auto failing = Submit({}, Priority::kHigh, {}, []() -> bool { throw std::bad_alloc(); });
  Add('a', {}, 2);
  Open();
  EXPECT_TRUE(Fails(failing.get(), absl::StatusCode::kResourceExhausted, "out of memory"));
  EXPECT_EQ(log, "aa");
}

TEST_F(SchedulerTest, AnIdleDeviceRunsOnTheCallersThread) {
  Open();
  std::thread::id ran_on;
  ASSERT_OK(scheduler.Run(*scheduler.ShareOf({}), Priority::kLow, {}, [&](Turn&) {
    ran_on = std::this_thread::get_id();
    return false;
  }));
  EXPECT_EQ(ran_on, std::this_thread::get_id());
}

TEST_F(SchedulerTest, SlicesNeverOverlapOrOutliveTheirCall) {
  Open();
  int64_t total = 0;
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
            scheduler.Run(*scheduler.ShareOf({static_cast<int>(id % 2), id % 3, id}),
                          Priority::kMedium, options, [&](Turn&) { return ++total, ++done < 5; });
        ASSERT_EQ(status.ok(), done == 5);
        counted += done;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(total, counted);
}

}  // namespace
}  // namespace nnhal::driver
