// A load can be left at any of its checkpoints, and has them throughout.
#include "client/model_builder.h"
#include "driver/driver.h"
#include "hal/base/checkpoint.h"
#include "tests/support/status_matchers.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal {
namespace {

using enum OperationType;

// Each layer has weights to fold and to pack, and an activation to fuse.
ValidatedModel Layers(int count, int64_t width) {
  ModelBuilder builder;
  OperandId x = builder.Input(Float32Tensor({1, width}));
  const OperandId bias = builder.Constant(Float32Tensor({width}), std::vector<float>(width));
  for (int i = 0; i < count; ++i) {
    const OperandId weights = builder.Constant(
        Float32Tensor({width, width}), std::vector<float>(width * width, static_cast<float>(i)));
    x = builder.Apply(kFullyConnected,
                      {x, builder.Apply(kNeg, {weights}), bias, Activation::kNone});
    x = builder.Apply(kRelu, {x});
  }
  builder.Output(x);
  return builder.Build().value();
}

int64_t PollsOf(absl::FunctionRef<absl::Status()> work) {
  std::atomic<int64_t> polls = 0;
  const auto count = [&] {
    ++polls;
    return absl::OkStatus();
  };
  EXPECT_EQ(Supervise(count, work), absl::OkStatus());
  return polls;
}

class AbandonedLoadTest : public testing::Test {
 protected:
  const std::shared_ptr<Device> device =
      driver::CreateDevice(cpu::CreateBackend(), reference::CreateBackend());
};

TEST_F(AbandonedLoadTest, EachPhaseHasCheckpointsInProportionToTheOperations) {
  constexpr int kLayers = 1000;
  const ValidatedModel model = Layers(kLayers, 2);
  const int64_t validating = PollsOf([&] { return ValidateModel(*model).status(); });
  const int64_t analyzing = PollsOf([&] { return device->GetSupportedOperations(model).status(); });
  const int64_t preparing = PollsOf([&] { return device->Prepare(model, {}).status(); });
  EXPECT_GT(validating, kLayers / 2);
  EXPECT_GT(analyzing, kLayers);
  EXPECT_GT(preparing - analyzing, kLayers);
}

TEST_F(AbandonedLoadTest, WhereverItEndsItLeavesNothingBehind) {
  const ValidatedModel model = Layers(3, 64);
  const PrepareOptions options = {.tenant = {.memory = Quota("memory", 1 << 30)}};
  const auto prepare = [&] { return device->Prepare(model, options).status(); };
  const int64_t polls = PollsOf(prepare);
  int64_t abandoned = 0;
  for (int64_t allowed = 0; allowed < polls; ++allowed) {
    std::atomic<int64_t> left = allowed;
    const absl::Status status = Supervise(
        [&] { return left-- > 0 ? absl::OkStatus() : absl::CancelledError("enough"); }, prepare);
    ASSERT_TRUE(status.ok() || absl::IsCancelled(status)) << status;
    abandoned += status.ok() ? 0 : 1;
    ASSERT_EQ(options.tenant.memory.used(), 0) << "after " << allowed << " polls";
  }
  EXPECT_GT(abandoned, polls / 2);
  ASSERT_OK(prepare());
}

}  // namespace
}  // namespace nnhal
