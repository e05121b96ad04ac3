#include "driver/weights/model_weights.h"

#include <future>
#include <map>
#include <thread>

#include "driver/weights/shared_weights.h"
#include "hal/graph/constant_bytes.h"
#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

Tensor Bytes(std::string_view text) {
  return {{ElementType::kInt8, {std::ssize(text)}}, CopyOfBytes(text.data(), std::ssize(text))};
}

class ModelWeightsTest : public testing::Test {
 protected:
  // Numbers the contents that it has seen.
  Digest DigestOf(std::span<const std::byte> bytes) {
    const std::scoped_lock lock(mutex);
    digested_bytes += std::ssize(bytes);
    return {numbers.try_emplace({bytes.begin(), bytes.end()}, numbers.size()).first->second, 0};
  }

  absl::StatusOr<std::shared_ptr<const int>> Pack(WeightCache& cache, const Tensor& source,
                                                  const Recipe& recipe = Recipe("plain")) {
    return cache.Get<int>({&source}, recipe, 100, [&]() -> absl::StatusOr<std::shared_ptr<int>> {
      return std::make_shared<int>(++packings);
    });
  }

  std::mutex mutex;
  std::map<std::vector<std::byte>, uint64_t> numbers;
  int64_t digested_bytes = 0;
  std::atomic<int> packings = 0;
  const Quota quota{"the quota", 1000};
  const std::shared_ptr<SharedWeights> shared = std::make_shared<SharedWeights>(
      Sharing{[this](std::span<const std::byte> bytes) { return DigestOf(bytes); }});
  ModelWeights weights{shared, {.memory = quota}};
};

TEST_F(ModelWeightsTest, TellsApartAllThatAPackingMayDependOn) {
  Tensor plain = Bytes("abcd");
  plain.quantization.channels =
      std::make_shared<ChannelQuantization>(ChannelQuantization{{1, 2}, 0, {3, 4}, 2});
  const auto change_channels = [](auto change) {
    return [change](Tensor& tensor) {
      auto channels = std::make_shared<ChannelQuantization>(*tensor.channels());
      change(*channels);
      tensor.quantization.channels = channels;
    };
  };
  const std::function<void(Tensor&)> changes[] = {
      [](Tensor& tensor) { tensor.constant = Bytes("abce").constant; },
      [](Tensor& tensor) { tensor.element = ElementType::kUint8; },
      [](Tensor& tensor) { tensor.dimensions = {2, 2}; },
      [](Tensor& tensor) { tensor.quantization = {.scale = 1}; },
      [](Tensor& tensor) { tensor.quantization = {.scale = 2}; },
      [](Tensor& tensor) { tensor.quantization = {.scale = 2, .zero_point = 1}; },
      change_channels([](ChannelQuantization& channels) { channels.scales[1] = 5; }),
      change_channels([](ChannelQuantization& channels) { channels.zero_points[1] = 5; }),
      change_channels([](ChannelQuantization& channels) { channels.zero_points = {}; }),
      change_channels([](ChannelQuantization& channels) { channels.axis = 1; }),
      change_channels([](ChannelQuantization& channels) { channels.block_size = 0; })};
  ModelWeights unlimited(shared, {});
  std::vector held = {Pack(unlimited, plain).value(),
                      Pack(unlimited, plain, Recipe("plain", 1)).value()};
  for (const auto& change : changes) {
    Tensor changed = plain;
    change(changed);
    held.push_back(Pack(unlimited, changed).value());
    EXPECT_EQ(*held.back(), std::ssize(held));
  }
  Tensor same = plain;
  same.constant = Bytes("abcd").constant;
  change_channels([](ChannelQuantization& /*channels*/) {})(same);
  EXPECT_EQ(Pack(unlimited, same).value(), held[0]);
}

TEST_F(ModelWeightsTest, DigestsAConstantOnceAndForgetsItsAddressWithIt) {
  const auto place = std::make_shared<std::string>("abcd");
  const auto at_the_place = [&] {
    Tensor tensor = Bytes("....");
    tensor.constant = {std::make_shared<int>(), reinterpret_cast<std::byte*>(place->data())};
    return tensor;
  };
  Tensor tensor = at_the_place();
  const auto packed = Pack(weights, tensor).value();
  EXPECT_EQ(Pack(weights, tensor).value(), packed);
  ASSERT_OK(weights.Keep(tensor));
  EXPECT_EQ(digested_bytes, 4);

  tensor = at_the_place();
  place->back() = 'e';
  EXPECT_NE(Pack(weights, tensor).value(), packed);
}

TEST_F(ModelWeightsTest, WhatIsPackedFromARetainedConstantStaysBetweenShapes) {
  Tensor retained = Bytes("abcd");
  const std::weak_ptr<const std::byte> original = retained.constant;
  ASSERT_OK(weights.Retain(retained));
  EXPECT_TRUE(original.expired());
  EXPECT_EQ(weights.Keep(retained).value(), retained.constant);
  for (int shape = 0; shape < 3; ++shape) ASSERT_OK(Pack(weights, retained));
  EXPECT_EQ(packings, 1);
  EXPECT_EQ(digested_bytes, 4);

  ASSERT_OK(Pack(weights, Bytes("of one shape")));
  EXPECT_EQ(quota.used(), 104);
}

TEST_F(ModelWeightsTest, AsksTheQuotaBeforeItPacks) {
  const Tensor tensor = Bytes("abcd");
  {
    ASSERT_OK_AND_ASSIGN(const auto reserved, weights.Reserve(950));
    EXPECT_EQ(weights.held().own_bytes, 950);
    EXPECT_TRUE(Fails(Pack(weights, tensor), absl::StatusCode::kResourceExhausted, "the quota"));
    EXPECT_EQ(packings, 0);
  }
  ASSERT_OK(Pack(weights, tensor));
  EXPECT_EQ(quota.used(), 0);
}

TEST_F(ModelWeightsTest, ASlowPackingHoldsUpNoOtherAndItsFailureIsItsOwn) {
  const Tensor tensor = Bytes("slow");
  std::promise<void> begun;
  std::promise<void> may_end;
  const std::jthread slow([&] {
    const auto fail = [&]() -> absl::StatusOr<std::shared_ptr<int>> {
      begun.set_value();
      may_end.get_future().wait();
      return GeneralFailure("it failed");
    };
    EXPECT_FALSE(weights.Get<int>({&tensor}, Recipe("plain"), 100, fail).ok());
  });
  begun.get_future().wait();
  EXPECT_TRUE(Pack(weights, Bytes("other")).ok());
  const std::jthread waiter([&] { EXPECT_TRUE(Pack(weights, tensor).ok()); });
  may_end.set_value();
}

}  // namespace
}  // namespace nnhal::driver
