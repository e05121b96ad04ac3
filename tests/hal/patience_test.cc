#include "hal/base/patience.h"

#include <thread>

#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

absl::Status WaitInVain() {
  return Patience::Await([](nanoseconds longest) {
    std::this_thread::sleep_for(longest);
    return false;
  });
}

TEST(PatienceTest, WithoutOneAThreadWaitsForEver) {
  const Patience unlimited(kNoDeadline, {});
  EXPECT_FALSE(Patience::IsLimited());
  int waits = 0;
  ASSERT_OK(Patience::Await([&](nanoseconds /*longest*/) { return ++waits == 100; }));
  EXPECT_FALSE(unlimited.gave_up());
}

TEST(PatienceTest, AnOuterLimitHoldsWithinAnInnerOne) {
  const Deadline deadline = DeadlineAfter(milliseconds(2));
  const Patience outer(deadline, {});
  {
    const Patience inner(kNoDeadline, {});
    EXPECT_TRUE(absl::IsDeadlineExceeded(WaitInVain()));
    EXPECT_TRUE(inner.gave_up());
  }
  EXPECT_TRUE(HasPassed(deadline));
  EXPECT_TRUE(outer.gave_up());
}

TEST(PatienceTest, AnAnswerThatIsThereIsTakenEvenIfItIsLate) {
  const Patience late(Deadline(), {});
  ASSERT_OK(Patience::Await([](nanoseconds /*longest*/) { return true; }));
  EXPECT_FALSE(late.gave_up());
  EXPECT_TRUE(absl::IsDeadlineExceeded(Patience::Check()));
}

TEST(PatienceTest, CancellationEndsAWaitForALock) {
  std::timed_mutex mutex;
  const std::scoped_lock held(mutex);
  const std::jthread waiter([&](const std::stop_token& stopped) {
    const Patience patience(kNoDeadline, stopped);
    EXPECT_TRUE(absl::IsCancelled(Patience::Lock(mutex).status()));
  });
}

TEST(PatienceTest, AnInterruptionIsAskedForOnItsOwnThreadAndReachesHelpers) {
  static thread_local int questions = 0;
  Patience patience = Patience::Until([] {
    EXPECT_FALSE(Patience::IsLimited());
    return ++questions == 2;
  });
  std::jthread helper([&] {
    const Patience shared = Patience::Within(patience);
    EXPECT_TRUE(absl::IsCancelled(WaitInVain()));
    EXPECT_EQ(questions, 0);
  });
  EXPECT_TRUE(Fails(WaitInVain(), absl::StatusCode::kCancelled, "interrupted"));
  helper.join();
  EXPECT_TRUE(absl::IsCancelled(Patience::Check()));
  EXPECT_EQ(questions, 2);
}

}  // namespace
}  // namespace nnhal
