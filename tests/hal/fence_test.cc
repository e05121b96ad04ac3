#include "hal/base/fence.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <thread>

#include "hal/device/fenced_run.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

int EventsOf(const UniqueFd& fd) {
  pollfd watched = {fd.get(), POLLIN};
  poll(&watched, 1, 0);
  return watched.revents;
}

TEST(FenceTest, AByteIsSuccessAndABareHangUpIsAnError) {
  for (const bool export_first : {true, false}) {
    for (const bool succeeds : {true, false}) {
      Fence fence;
      if (export_first) {
        EXPECT_EQ(EventsOf(*fence.Export()), 0);
      }
      fence.Signal(succeeds ? absl::OkStatus() : GeneralFailure("broken"));
      fence.Signal(succeeds ? GeneralFailure("too late") : absl::OkStatus());
      EXPECT_EQ(EventsOf(*fence.Export()), succeeds ? POLLIN | POLLHUP : POLLHUP);
      EXPECT_EQ((*ImportFence(*fence.Export()))->Wait().ok(), succeeds);
    }
  }
}

TEST(FenceTest, AForkedChildNeitherHangsOnItNorKeepsItPending) {
  auto fence = std::make_unique<Fence>();
  ASSERT_OK_AND_ASSIGN(const auto imported, ImportFence(*fence->Export()));
  EXPECT_FALSE(imported->Poll());
  const pid_t child = fork();
  if (child == 0)
    _exit(absl::IsFailedPrecondition(fence->Wait()) && !imported->Wait().ok() ? 0 : 1);
  fence = nullptr;
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(FenceTest, OnlyTheReadEndOfAPipeIsImported) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  ASSERT_OK(ImportFence(UniqueFd(ends[0])));
  EXPECT_TRUE(IsRefused(ImportFence(UniqueFd(ends[1])), "read end"));
  EXPECT_TRUE(IsRefused(ImportFence(UniqueFd(open("/dev/null", O_RDONLY))), "read end"));
  EXPECT_TRUE(IsRefused(ImportFence(UniqueFd()), "open descriptor"));
}

TEST(WaitForAllTest, EndsOnAnErrorADeadlineOrCancellationWhileAnotherIsPending) {
  Fence pending;
  Fence other;
  const UniqueFd both[] = {*pending.Export(), *other.Export()};
  EXPECT_TRUE(Fails(WaitForAll(both, DeadlineAfter(std::chrono::milliseconds(1)), {}),
                    absl::StatusCode::kDeadlineExceeded, "waiting for a fence"));
  std::jthread waiter([&](const std::stop_token& stop) {
    EXPECT_TRUE(Fails(WaitForAll(both, kNoDeadline, stop), absl::StatusCode::kCancelled, ""));
  });
  waiter.request_stop();
  waiter.join();
  other.Signal(GeneralFailure("broken"));
  EXPECT_TRUE(Fails(WaitForAll(both, kNoDeadline, {}), absl::StatusCode::kInternal, "in error"));
}

TEST(FencedRunTest, LetsGoOfWhatItHeldBeforeItSignals) {
  const auto gate = std::make_shared<Fence>();
  const auto held = std::make_shared<int>();
  const auto work = [](const ExecuteOptions&) { return ExecutionResult(); };
  ASSERT_OK_AND_ASSIGN(const auto run, StartFencedRun({work}, {}, {{gate}, {}, held}));
  EXPECT_EQ(held.use_count(), 2);
  EXPECT_TRUE(Fails(run->GetInfo(), absl::StatusCode::kInternal, "has not ended"));
  gate->Signal(absl::OkStatus());
  ASSERT_OK(run->Wait());
  EXPECT_EQ(held.use_count(), 1);
}

TEST(QuotaTest, SaysWhetherTryingAgainCanHelp) {
  const Quota quota("the quota", 10);
  {
    ASSERT_OK_AND_ASSIGN(const Charge charge, quota.Take(6));
    EXPECT_EQ(ErrorStatusOf(quota.Take(5).status()), ErrorStatus::kResourceExhaustedTransient);
    EXPECT_EQ(quota.Take(5).status().message(), "the quota is 10, with 6 in use and 5 more needed");
    EXPECT_EQ(ErrorStatusOf(quota.Take(INT64_MAX).status()),
              ErrorStatus::kResourceExhaustedPersistent);
    ASSERT_OK(quota.Take(4));
  }
  EXPECT_EQ(quota.used(), 0);
}

}  // namespace
}  // namespace nnhal
