#include "hal/base/checkpoint.h"

#include <numeric>
#include <string>
#include <vector>

#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

absl::Status Work(int64_t steps) {
  for (int64_t step = 0; step < steps; ++step) Checkpoint(1);
  return absl::OkStatus();
}

// Counts the polls of `work`.
template <typename Work>
int64_t PollsOf(const Work& work) {
  int64_t polls = 0;
  const auto count = [&] {
    ++polls;
    return absl::OkStatus();
  };
  const Supervisor supervisor(count);
  work();
  return polls;
}

TEST(CheckpointTest, PollsOnceForSoManySteps) {
  EXPECT_EQ(PollsOf([] { ASSERT_OK(Work(10 * kStepsBetweenPolls)); }), 10);
}

TEST(CheckpointTest, AbandonsWorkWithTheErrorOfThePollAndLeavesNoSupervisorBehind) {
  const absl::StatusOr<int> result = Supervise([] { return absl::CancelledError("enough"); },
                                               []() -> absl::StatusOr<int> {
                                                 while (true) Checkpoint(1);
                                               });
  EXPECT_EQ(result.status(), absl::CancelledError("enough"));
  EXPECT_EQ(Supervisor::Innermost(), nullptr);
  ASSERT_OK(Work(2 * kStepsBetweenPolls));
}

TEST(CheckpointTest, WorkThatIgnoresAnInnerFailureIsAbandonedAtItsNextCheckpoint) {
  std::string log;
  const auto poll = [&](char name, const absl::Status& answer) {
    log += name;
    return answer;
  };
  const absl::Status status = Supervise([&] { return poll('o', absl::CancelledError("")); },
                                        [&] {
                                          Supervise([&] { return poll('i', absl::OkStatus()); },
                                                    [] { return Work(INT64_MAX); })
                                              .IgnoreError();
                                          return Work(1);
                                        });
  EXPECT_EQ(status, absl::CancelledError(""));
  EXPECT_EQ(log, "ioo");
}

TEST(CheckpointTest, ChunksCoverEachItemOnceWhateverItCosts) {
  for (const int64_t steps : {int64_t{0}, int64_t{7}, kStepsPerChunk + 1, INT64_MAX}) {
    int64_t covered = 0;
    ForEachChunk(50'000, steps, [&](int64_t first, int64_t end) {
      ASSERT_EQ(first, covered);
      ASSERT_GT(end, first);
      covered = end;
    });
    EXPECT_EQ(covered, 50'000);
  }
}

TEST(CheckpointTest, LargeCopiesAndFillsPassCheckpoints) {
  std::vector<uint8_t> from(1'000'001);
  std::iota(from.begin(), from.end(), 1);
  std::vector<uint8_t> to(from.size());
  EXPECT_GE(PollsOf([&] { CopyBytes(to.data(), from.data(), std::ssize(from)); }), 15);
  EXPECT_EQ(to, from);
  EXPECT_GE(PollsOf([&] { FillBytes(to.data(), std::byte{7}, std::ssize(to)); }), 15);
  EXPECT_EQ(std::ranges::count(to, 7), std::ssize(to));
}

}  // namespace
}  // namespace nnhal
