#include "service/workers/back_off.h"
#include "service/workers/quarantine.h"
#include "service/workers/watchdog.h"
#include "tests/support/status_matchers.h"

namespace nnhal::workers {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// How many ticks of a second pass before it objects, if any of the first 1,000 do.
std::optional<int> TicksUntilItObjects(std::chrono::seconds timeout, bool answers, bool computes,
                                       bool compiles = true) {
  Watchdog::Signs signs;
  Watchdog watchdog(1s, timeout, compiles, signs);
  for (int tick = 1; tick <= 1000; ++tick) {
    signs.pulses += answers ? 1 : 0;
    signs.cpu_time += computes ? 500ms : 1ms;
    if (!watchdog.Tick(signs).ok()) return tick;
  }
  return std::nullopt;
}

TEST(WatchdogTest, TellsFrozenFromHungFromBusy) {
  EXPECT_EQ(TicksUntilItObjects(30s, /*answers=*/false, /*computes=*/false), 3);
  EXPECT_EQ(TicksUntilItObjects(30s, /*answers=*/true, /*computes=*/false), 30);
  EXPECT_EQ(TicksUntilItObjects(30s, /*answers=*/true, /*computes=*/true), 300);
  EXPECT_EQ(TicksUntilItObjects(30s, /*answers=*/true, /*computes=*/true, /*compiles=*/false), 30);
  EXPECT_EQ(TicksUntilItObjects(0s, /*answers=*/false, /*computes=*/false), std::nullopt);
}

TEST(BackOffTest, DoublesUpToItsLimit) {
  BackOff back_off(1s, 5s);
  for (const auto expected : {1s, 2s, 4s, 5s, 5s}) EXPECT_EQ(back_off.Next(), expected);
  back_off.Reset();
  EXPECT_EQ(back_off.Next(), 1s);
}

// Two clients of one account, with the same model.
const Suspect kCulprit = {.for_client = 1, .for_account = 100};
const Suspect kBystander = {.for_client = 2, .for_account = 100};

TEST(QuarantineTest, AClientCannotEscapeByComingBack) {
  Quarantine quarantine;
  const BootClock::time_point now(1s);
  for (uint64_t client = 1; client <= 4; ++client) {
    EXPECT_EQ(quarantine.Blame({client, 100}, 1, now), client == 4);
  }
  EXPECT_FALSE(quarantine.Admit({5, 100}, now).ok());
  ASSERT_OK(quarantine.Admit({5, 101}, now));
}

TEST(QuarantineTest, TermsDouble) {
  Quarantine quarantine;
  const BootClock::time_point start(1s);
  EXPECT_FALSE(quarantine.Blame(kCulprit, 1, start));
  EXPECT_TRUE(quarantine.Blame(kCulprit, 1, start));
  EXPECT_TRUE(Fails(quarantine.Admit(kCulprit, start + 1s), absl::StatusCode::kUnavailable, "9 s"));
  ASSERT_OK(quarantine.Admit(kBystander, start));
  ASSERT_OK(quarantine.Admit(kCulprit, start + 10s));
  EXPECT_TRUE(quarantine.Blame(kCulprit, 1, start + 10s));
  EXPECT_TRUE(
      Fails(quarantine.Admit(kCulprit, start + 10s), absl::StatusCode::kUnavailable, "20 s"));
}

TEST(QuarantineTest, ABystanderWithGoodRunsInBetweenIsNeverBarred) {
  Quarantine quarantine;
  const BootClock::time_point now(1s);
  for (int end = 1; end <= 4; ++end) {
    EXPECT_EQ(quarantine.Blame(kCulprit, 2, now), end == 4);
    EXPECT_FALSE(quarantine.Blame(kBystander, 2, now));
    quarantine.Acquit(kBystander);
  }
}

}  // namespace
}  // namespace nnhal::workers
