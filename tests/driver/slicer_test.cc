#include "driver/compile/slicer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

namespace nnhal::driver {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Le;

constexpr int32_t kCount = 12;
constexpr bool kShared = true;
constexpr bool kAlone = false;

// Each command has a work of 10, which is guessed to take a millisecond.
Slicer TimedSlicer() {
  return {std::vector<Slicer::Cost>(kCount, {.work = 10}),
          {.work_per_slice = 10, .time_per_slice = milliseconds(1)}};
}

std::vector<int32_t> Ends(const Slicer& slicer, bool is_shared) {
  std::vector<int32_t> ends;
  for (Slice slice; slice.end < kCount; ends.push_back(slice.end))
    slice = slicer.After(slice, is_shared);
  return ends;
}

TEST(SlicerTest, ABackendThatStatesNoTimeIsCutByWork) {
  const Slicer slicer(std::vector<Slicer::Cost>(kCount, {.work = 10}), {.work_per_slice = 45});
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(5, 10, 12));
  EXPECT_THAT(Ends(slicer, kShared), ElementsAre(5, 10, 12));
  EXPECT_EQ(slicer.MostPasses(kAlone), 1);
}

TEST(SlicerTest, WorkIsTheFirstGuessAndTheFirstSliceCorrectsItForAll) {
  Slicer slicer = TimedSlicer();
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(4, 8, 12));
  slicer.Learn({0, 1}, milliseconds(2));
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(2, 4, 6, 8, 10, 12));
}

TEST(SlicerTest, AShortRunIsCutOnlyIfTheDeviceIsShared) {
  Slicer slicer = TimedSlicer();
  slicer.Learn({0, kCount}, microseconds(2400));
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(12));
  EXPECT_THAT(Ends(slicer, kShared), ElementsAre(4, 8, 12));
  EXPECT_EQ(slicer.MostPasses(kAlone), 3);
  EXPECT_EQ(slicer.MostPasses(kShared), 1);
}

TEST(SlicerTest, ACommandThatIsSlowForItsWorkEndsUpAlone) {
  Slicer slicer = TimedSlicer();
  for (int run = 0; run < 10; ++run) {
    for (int32_t first = 0, end = 0; first < kCount; first = end) {
      end = slicer.After({0, first}, kShared).end;
      const bool has_the_slow_one = first <= 5 && 5 < end;
      slicer.Learn({first, end}, microseconds(10 * (end - first) + (has_the_slow_one ? 5000 : 0)));
    }
  }
  EXPECT_THAT(Ends(slicer, kShared), ElementsAre(4, 5, 6, 8, 12));
}

TEST(SlicerTest, OneHiccupDoesNotCutAShortRun) {
  Slicer slicer = TimedSlicer();
  slicer.Learn({0, kCount}, milliseconds(1));
  slicer.Learn({0, kCount}, milliseconds(500));
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(12));
}

constexpr int32_t kPieces = 1024;

// A short command, and one of kPieces that is guessed to take 16 ms.
Slicer SlicerOfALongCommand() {
  return {std::vector<Slicer::Cost>{{.work = 10}, {.work = 160, .pieces = kPieces}},
          {.work_per_slice = 10, .time_per_slice = milliseconds(1)}};
}

// Goes through one run, and returns how many pieces each slice of the long command had.
std::vector<int32_t> RunInPieces(Slicer& slicer, bool is_shared,
                                 const std::function<microseconds(int32_t piece)>& time_of) {
  Slice slice = {0, 1};
  slicer.Learn(slice, microseconds(1));
  std::vector<int32_t> counts;
  for (int32_t done = 0; done < kPieces; done += counts.back()) {
    slice = slicer.After(slice, is_shared);
    const Pieces pieces = slice.pieces.empty() ? Pieces{0, kPieces} : slice.pieces;
    EXPECT_EQ(slice.first, 1);
    EXPECT_EQ(pieces.first, done);
    EXPECT_EQ(slice.is_unfinished, pieces.end < kPieces);
    microseconds time{0};
    for (int32_t piece = pieces.first; piece < pieces.end; ++piece) time += time_of(piece);
    slicer.Learn(slice, time);
    counts.push_back(pieces.end - pieces.first);
  }
  return counts;
}

TEST(SlicerTest, ALongCommandIsCutInItsFirstRunHoweverFastTheOthersWere) {
  Slicer slicer = SlicerOfALongCommand();
  const auto fast = [](int32_t) { return microseconds(3); };
  EXPECT_EQ(RunInPieces(slicer, kShared, fast), std::vector(16, 64));
  EXPECT_EQ(RunInPieces(slicer, kShared, fast), std::vector(4, 256));
  EXPECT_THAT(RunInPieces(slicer, kAlone, fast), ElementsAre(kPieces));
}

TEST(SlicerTest, AGuessThatIsTooLowLastsForOneSlice) {
  Slicer slicer = SlicerOfALongCommand();
  const auto slow = [](int32_t) { return microseconds(120); };
  std::vector expected(121, 8);
  expected[0] = 64;
  EXPECT_EQ(RunInPieces(slicer, kShared, slow), expected);
  EXPECT_EQ(RunInPieces(slicer, kAlone, slow), std::vector(32, 32));
}

TEST(SlicerTest, FastPiecesDoNotLetSlowOnesRunTogether) {
  Slicer slicer = SlicerOfALongCommand();
  const auto uneven = [](int32_t piece) { return microseconds(piece / 256 == 2 ? 120 : 1); };
  EXPECT_THAT(RunInPieces(slicer, kShared, uneven), Each(Le(64)));
  EXPECT_THAT(RunInPieces(slicer, kShared, uneven), Each(8));
}

TEST(SlicerTest, OneHiccupAmongPiecesIsForgotten) {
  Slicer slicer = SlicerOfALongCommand();
  RunInPieces(slicer, kShared,
              [](int32_t piece) { return microseconds(piece == 99 ? 1'000'000 : 3); });
  EXPECT_EQ(RunInPieces(slicer, kShared, [](int32_t) { return microseconds(3); }),
            std::vector(4, 256));
}

}  // namespace
}  // namespace nnhal::driver
