#include "service/tenancy/rate_limit.h"

#include "tests/support/status_matchers.h"

namespace nnhal::service {
namespace {

using std::chrono::milliseconds;

constexpr Deadline kStart = Deadline() + std::chrono::hours(1);

int AdmittedAt(RateLimit& limit, Deadline now) {
  int admitted = 0;
  for (int i = 0; i < 1000; ++i) admitted += limit.Admit(now).ok() ? 1 : 0;
  return admitted;
}

TEST(RateLimitTest, AdmitsASecondsWorthAtOnceAndThenASteadyFlow) {
  RateLimit limit("the quota", 8);
  EXPECT_EQ(AdmittedAt(limit, kStart), 8);
  EXPECT_EQ(AdmittedAt(limit, kStart + milliseconds(100)), 0);
  EXPECT_EQ(AdmittedAt(limit, kStart + milliseconds(510)), 4);
  EXPECT_EQ(AdmittedAt(limit, kStart), 0);
  EXPECT_EQ(AdmittedAt(limit, kStart + std::chrono::hours(1)), 8);
}

TEST(RateLimitTest, ReportsWhatHasNotDrained) {
  RateLimit limit("the quota", 8);
  AdmittedAt(limit, kStart);
  EXPECT_EQ(limit.Used(kStart), 8);
  EXPECT_EQ(limit.Used(kStart + milliseconds(750)), 2);
  EXPECT_EQ(limit.Used(kStart + milliseconds(1000)), 0);
}

TEST(RateLimitTest, OnlyARateOfZeroRefusesForGood) {
  RateLimit closed("the quota", 0);
  EXPECT_EQ(ErrorStatusOf(closed.Admit(kStart)), ErrorStatus::kResourceExhaustedPersistent);
  RateLimit slow("the quota", 1);
  ASSERT_OK(slow.Admit(kStart));
  EXPECT_EQ(ErrorStatusOf(slow.Admit(kStart)), ErrorStatus::kResourceExhaustedTransient);
  RateLimit open("the quota", INT64_MAX);
  EXPECT_EQ(AdmittedAt(open, kStart), 1000);
}

}  // namespace
}  // namespace nnhal::service
