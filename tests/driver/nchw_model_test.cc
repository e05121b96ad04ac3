// A whole network in NCHW, on the cpu backend.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "client/model_builder.h"
#include "tests/driver/loops/watched_device.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal {
namespace {

using testing::HasSubstr;
using testing::Not;
using enum OperationType;

constexpr int64_t kSide = 64;

// MobileNetV2, with seeded weights.
class MobileNet {
 public:
  ValidatedModel Build() && {
    OperandId x =
        Convolve(builder_.Input(Float32Tensor({1, 3, kSide, kSide})), 32, 3, 2, Activation::kRelu6);
    const struct {
      int32_t expansion, channels, count, stride;
    } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
    for (const auto& [expansion, channels, count, stride] : stages) {
      for (int32_t i = 0; i < count; ++i) {
        OperandId y =
            expansion > 1 ? Convolve(x, expansion * Channels(x), 1, 1, Activation::kRelu6) : x;
        y = Convolve(Depthwise(y, i == 0 ? stride : 1), channels, 1, 1, Activation::kNone);
        x = i == 0 ? y : builder_.Apply(kAdd, {x, y, Activation::kNone});
      }
    }
    x = builder_.Apply(kMean,
                       {Convolve(x, 1280, 1, 1, Activation::kRelu6), builder_.Ints({2, 3}), 0});
    builder_.Output(builder_.Apply(
        kFullyConnected, {x, Weights({10, 1280}, 1280), Weights({10}, 1), Activation::kNone}));
    return builder_.Build().value();
  }

 private:
  int64_t Channels(OperandId x) const { return builder_.Info(x).dimensions[1]; }

  OperandId Weights(const Dimensions& shape, int64_t depth) {
    std::normal_distribution<float> normal(0, std::sqrt(1.0F / static_cast<float>(depth)));
    std::vector<float> values(ElementCount(shape));
    for (float& value : values) value = normal(random_);
    return builder_.Constant(Float32Tensor(shape), std::move(values));
  }

  OperandId Convolve(OperandId x, int64_t channels, int64_t size, int32_t stride,
                     Activation activation) {
    const OperandId filter =
        Weights({channels, size, size, Channels(x)}, size * size * Channels(x));
    return builder_.Apply(kConv2d, {x, filter, Weights({channels}, 100), /*same=*/1, stride, stride,
                                    activation, /*use_nchw=*/true});
  }

  // With its padding and activation apart, as an exporter may leave them.
  OperandId Depthwise(OperandId x, int32_t stride) {
    const OperandId padded = builder_.Apply(
        kPad, {x, builder_.Constant<int32_t>(Int32Tensor({4, 2}), {0, 0, 0, 0, 1, 1, 1, 1})});
    const OperandId y = builder_.Apply(
        kDepthwiseConv2d, {padded, Weights({1, 3, 3, Channels(x)}, 9), Weights({Channels(x)}, 100),
                           /*valid=*/2, stride, stride, 1, Activation::kNone, /*use_nchw=*/true});
    return builder_.Apply(kRelu6, {y});
  }

  std::mt19937 random_;  // NOLINT(bugprone-random-generator-seed)
  ModelBuilder builder_;
};

TEST(NchwModelTest, OnlyTheInputIsTransposedAndNoReferenceKernelRuns) {
  const ValidatedModel model = MobileNet().Build();
  const auto on_cpu = WatchedDevice(cpu::CreateBackend({.threads = 1})).Prepare(model);
  const std::vector<CommandDescription> commands = on_cpu->Describe().value().commands;
  ASSERT_GT(commands.size(), 1U);
  EXPECT_THAT(commands[0].name, HasSubstr("TRANSPOSE"));
  for (size_t i = 0; i < commands.size(); ++i) {
    EXPECT_THAT(commands[i].name, Not(HasSubstr("reference")));
    if (i > 0) {
      EXPECT_THAT(commands[i].name, Not(HasSubstr("TRANSPOSE")));
    }
  }

  Numbers picture(3 * kSide * kSide);
  for (size_t i = 0; i < picture.size(); ++i) picture[i] = std::sin(static_cast<double>(i));
  const Numbers expected =
      RunOn(*WatchedDevice(reference::CreateBackend()).Prepare(model), {picture}).value()[0];
  EXPECT_THAT(RunOn(*on_cpu, {picture}).value()[0],
              testing::Pointwise(testing::DoubleNear(1e-4), expected));
}

}  // namespace
}  // namespace nnhal
