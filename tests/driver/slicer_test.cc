#include "driver/compile/slicer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace nnhal::driver {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using ::testing::ElementsAre;

constexpr int32_t kCount = 12;
constexpr bool kShared = true;
constexpr bool kAlone = false;

// Each command has a work of 10, which is guessed to take a millisecond.
Slicer TimedSlicer() {
  return {std::vector<CommandDescription>(kCount, {.work = 10}),
          {.work_per_slice = 10, .time_per_slice = milliseconds(1)}};
}

std::vector<int32_t> Ends(const Slicer& slicer, bool is_shared) {
  std::vector<int32_t> ends = {slicer.EndOfSlice(0, is_shared)};
  while (ends.back() < kCount) ends.push_back(slicer.EndOfSlice(ends.back(), is_shared));
  return ends;
}

TEST(SlicerTest, ABackendThatStatesNoTimeIsCutByWork) {
  const Slicer slicer(std::vector<CommandDescription>(kCount, {.work = 10}),
                      {.work_per_slice = 45});
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(5, 10, 12));
  EXPECT_THAT(Ends(slicer, kShared), ElementsAre(5, 10, 12));
  EXPECT_EQ(slicer.MostPasses(kAlone), 1);
}

TEST(SlicerTest, WorkIsTheFirstGuessAndTheFirstSliceCorrectsItForAll) {
  Slicer slicer = TimedSlicer();
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(8, 12));
  slicer.Learn(0, 1, milliseconds(3));
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(2, 4, 6, 8, 10, 12));
}

TEST(SlicerTest, AShortRunIsCutOnlyIfTheDeviceIsShared) {
  Slicer slicer = TimedSlicer();
  slicer.Learn(0, kCount, microseconds(2400));
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(12));
  EXPECT_THAT(Ends(slicer, kShared), ElementsAre(4, 8, 12));
  EXPECT_EQ(slicer.MostPasses(kAlone), 3);
  EXPECT_EQ(slicer.MostPasses(kShared), 1);
}

TEST(SlicerTest, ACommandThatIsSlowForItsWorkEndsUpAlone) {
  Slicer slicer = TimedSlicer();
  for (int run = 0; run < 10; ++run) {
    for (int32_t first = 0, end = 0; first < kCount; first = end) {
      end = slicer.EndOfSlice(first, kShared);
      const bool has_the_slow_one = first <= 5 && 5 < end;
      slicer.Learn(first, end, microseconds(10 * (end - first) + (has_the_slow_one ? 5000 : 0)));
    }
  }
  EXPECT_THAT(Ends(slicer, kShared), ElementsAre(4, 5, 6, 8, 12));
}

TEST(SlicerTest, OneHiccupDoesNotCutAShortRun) {
  Slicer slicer = TimedSlicer();
  slicer.Learn(0, kCount, milliseconds(1));
  slicer.Learn(0, kCount, milliseconds(500));
  EXPECT_THAT(Ends(slicer, kAlone), ElementsAre(12));
}

}  // namespace
}  // namespace nnhal::driver
