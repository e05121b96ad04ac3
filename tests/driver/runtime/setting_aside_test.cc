// Slices that never end by themselves. If one were not set aside or abandoned, a test would hang.
#include <atomic>
#include <deque>
#include <future>

#include "driver/runtime/serial_scheduler.h"
#include "hal/base/checkpoint.h"
#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

// One slice, which counts its steps until it is told to end.
class LongJob {
 public:
  LongJob(Scheduler& scheduler, const Tenant& tenant, Priority priority = Priority::kMedium,
          Deadline deadline = kNoDeadline, Scheduler::Kind kind = {})
      : options_{.deadline = deadline, .cancellation = stop_.get_token()} {
    outcome_ =
        std::async(std::launch::async, [=, this, &scheduler, share = scheduler.ShareOf(tenant)] {
          const auto slice = [this](Turn&) {
            for (; !may_end_; ++steps_) Checkpoint(kStepsBetweenPolls);
            return false;
          };
          return scheduler.Run(*share, priority, options_, slice, kind);
        });
  }
  ~LongJob() { stop_.request_stop(); }

  int64_t steps() const { return steps_; }

  void AwaitProgress() const {
    const int64_t seen = steps_;
    while (steps_ == seen) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  absl::Status Outcome() { return outcome_.get(); }

  absl::Status Cancel() {
    stop_.request_stop();
    return Outcome();
  }

  absl::Status Finish() {
    may_end_ = true;
    return Outcome();
  }

 private:
  std::stop_source stop_;
  const ExecuteOptions options_;
  std::atomic<int64_t> steps_ = 0;
  std::atomic<bool> may_end_ = false;
  std::future<absl::Status> outcome_;
};

class SettingAsideTest : public testing::Test {
 protected:
  absl::Status RunOnce(const Tenant& tenant, absl::FunctionRef<void()> slice,
                       Priority priority = Priority::kMedium, nanoseconds* waited = nullptr) {
    const auto take_turn = [&](Turn&) {
      slice();
      return false;
    };
    return scheduler.Run(*scheduler.ShareOf(tenant), priority, {}, take_turn, {}, waited);
  }

  SerialScheduler scheduler;
};

TEST_F(SettingAsideTest, ALongSliceStandsStillWhileAnotherClientIsServed) {
  LongJob hog(scheduler, {.client = 1});
  for (int run = 0; run < 5; ++run) {
    hog.AwaitProgress();
    ASSERT_OK(RunOnce({.client = 2}, [&] {
      const int64_t steps = hog.steps();
      std::this_thread::sleep_for(milliseconds(1));
      EXPECT_EQ(hog.steps(), steps);
    }));
  }
  ASSERT_OK(hog.Finish());
}

// All but the first begin on a queue thread.
TEST_F(SettingAsideTest, LongSlicesTakeTurnsAndEndInAnyOrder) {
  std::deque<LongJob> hogs;
  for (uint64_t id = 1; id <= 4; ++id)
    hogs.emplace_back(scheduler, Tenant{.client = id}).AwaitProgress();
  for (const LongJob& hog : hogs) hog.AwaitProgress();
  ASSERT_OK(RunOnce({}, [] {}));
  ASSERT_OK(hogs[2].Finish());
  EXPECT_TRUE(Fails(hogs[1].Cancel(), absl::StatusCode::kCancelled, "cancelled"));
  ASSERT_OK(hogs[0].Finish());
  ASSERT_OK(hogs[3].Finish());
  EXPECT_EQ(scheduler.load(), 0);
}

TEST_F(SettingAsideTest, AHigherPriorityInterruptsItsOwnClient) {
  LongJob low(scheduler, {}, Priority::kLow);
  low.AwaitProgress();
  ASSERT_OK(RunOnce({}, [] {}, Priority::kHigh));
  ASSERT_OK(low.Finish());
}

TEST_F(SettingAsideTest, ARunningSliceIsAbandoned) {
  LongJob cancelled(scheduler, {});
  cancelled.AwaitProgress();
  EXPECT_TRUE(Fails(cancelled.Cancel(), absl::StatusCode::kCancelled, "cancelled"));
  LongJob late(scheduler, {}, Priority::kMedium, DeadlineAfter(milliseconds(5)));
  EXPECT_TRUE(Fails(late.Outcome(), absl::StatusCode::kDeadlineExceeded, "deadline"));
}

TEST_F(SettingAsideTest, ASliceThatIsSetAsideIsAbandonedWithoutAnotherTurn) {
  LongJob cancelled(scheduler, {.client = 1});
  cancelled.AwaitProgress();
  LongJob late(scheduler, {.client = 2}, Priority::kMedium, DeadlineAfter(milliseconds(50)));
  std::this_thread::sleep_for(milliseconds(10));
  LongJob urgent(scheduler, {.rank = 1});
  urgent.AwaitProgress();
  EXPECT_TRUE(Fails(cancelled.Cancel(), absl::StatusCode::kCancelled, "cancelled"));
  EXPECT_TRUE(Fails(late.Outcome(), absl::StatusCode::kDeadlineExceeded, "deadline"));
  ASSERT_OK(urgent.Finish());
}

// The twin is always due, since it has had nothing, and lends its turns to the first.
TEST_F(SettingAsideTest, AJobThatWaitsForItsTwinDoesNotShutOutAThirdClient) {
  constexpr Scheduler::Kind kKind{1};
  LongJob first(scheduler, {.client = 1}, Priority::kMedium, kNoDeadline, kKind);
  first.AwaitProgress();
  LongJob twin(scheduler, {.client = 2}, Priority::kMedium, kNoDeadline, kKind);
  while (scheduler.load() < 2) std::this_thread::yield();
  for (int run = 0; run < 5; ++run) {
    ASSERT_OK(RunOnce({.client = 3}, [] { std::this_thread::sleep_for(milliseconds(5)); }));
  }
  EXPECT_EQ(twin.steps(), 0);
}

TEST_F(SettingAsideTest, TheTimeThatASliceIsSetAsideCountsAsWaiting) {
  constexpr milliseconds kOthersTime{20};
  nanoseconds waited{0};
  std::future<absl::Status> other;
  std::atomic<bool> other_has_run = false;
  const auto slice = [&] {
    EXPECT_EQ(waited, nanoseconds(0));
    other = std::async(std::launch::async, [&] {
      return RunOnce({.rank = 1}, [&] {
        std::this_thread::sleep_for(kOthersTime);
        other_has_run = true;
      });
    });
    while (!other_has_run) Checkpoint(kStepsBetweenPolls);
    EXPECT_GE(waited, kOthersTime);
  };
  ASSERT_OK(RunOnce({}, slice, Priority::kMedium, &waited));
}

}  // namespace
}  // namespace nnhal::driver
