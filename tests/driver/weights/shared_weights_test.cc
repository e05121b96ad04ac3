#include "driver/weights/shared_weights.h"

#include <gtest/gtest.h>

#include <thread>

#include "hal/base/checkpoint.h"
#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

TEST(SharedWeightsTest, WaitingForAnothersPackingPassesCheckpoints) {
  const auto weights = std::make_shared<SharedWeights>(Sharing());
  const auto find = [&](absl::FunctionRef<WeightCache::Object()> make) {
    return weights->Find(Recipe("same"), Tenant(), 10, make).status();
  };
  absl::Status waited;
  ASSERT_OK(find([&]() -> WeightCache::Object {
    std::thread([&] {
      waited = Supervise([] { return absl::CancelledError("no longer wanted"); },
                         [&] { return find([] { return absl::InternalError("packed twice"); }); });
    }).join();
    return std::shared_ptr<const void>(std::make_shared<int>());
  }));
  EXPECT_TRUE(Fails(waited, absl::StatusCode::kCancelled, "no longer wanted"));
}

}  // namespace
}  // namespace nnhal::driver
