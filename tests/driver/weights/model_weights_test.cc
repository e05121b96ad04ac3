#include "driver/weights/model_weights.h"

#include <future>
#include <map>
#include <thread>

#include "driver/weights/shared_weights.h"
#include "hal/graph/constant_bytes.h"
#include "hal/graph/host_backend.h"
#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

Tensor Bytes(std::string_view text) {
  return {{ElementType::kInt8, {std::ssize(text)}}, CopyOfBytes(text.data(), std::ssize(text))};
}

// Packs a graph's first tensor ahead, for its first node.
class AheadBackend final : public HostBackend {
 public:
  const BackendInfo& info() const override { return info_; }
  absl::Status Supports(const Graph& /*graph*/, const Node& /*node*/) const override {
    return absl::OkStatus();
  }
  absl::Status SupportsUnresolved(const Graph& /*graph*/, const Node& /*node*/) const override {
    return absl::OkStatus();
  }
  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& /*graph*/) override {
    return Unsupported("it only packs");
  }

  absl::StatusOr<std::vector<int32_t>> PackAhead(const Graph& graph,
                                                 WeightCache& weights) override {
    const auto pack = []() -> absl::StatusOr<std::shared_ptr<int>> {
      return std::make_shared<int>(-1);
    };
    NNHAL_RETURN_IF_ERROR(
        weights.Get<int>({graph.tensors.data()}, Recipe("plain"), 100, pack).status());
    return std::vector<int32_t>{0};
  }

 private:
  const BackendInfo info_;
};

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
  AheadBackend backend;
  ModelWeights weights{shared, backend, {.memory = quota}};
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
  ModelWeights unlimited(shared, backend, {});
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
  EXPECT_EQ(digested_bytes, 4);

  tensor = at_the_place();
  place->back() = 'e';
  EXPECT_NE(Pack(weights, tensor).value(), packed);
}

TEST_F(ModelWeightsTest, WhatIsPackedFromARetainedConstantStaysBetweenShapes) {
  Tensor retained = Bytes(std::string(200, 'w'));
  const std::weak_ptr<const std::byte> original = retained.constant;
  ASSERT_OK(weights.Retain(retained));
  EXPECT_TRUE(original.expired());
  EXPECT_EQ(weights.Keep(retained).value(), retained.constant);
  for (int shape = 0; shape < 3; ++shape) ASSERT_OK(Pack(weights, retained));
  EXPECT_EQ(packings, 1);
  EXPECT_EQ(digested_bytes, 200);

  ASSERT_OK(Pack(weights, Bytes("of one shape")));
  EXPECT_EQ(quota.used(), 300);
}

TEST_F(ModelWeightsTest, WhatIsPackedAheadIsNotKeptUnpackedAndCannotBePackedOtherwise) {
  Graph graph = {.tensors = {Bytes(std::string(100'000, 'w'))}, .nodes = {{.inputs = {0}}}};
  ASSERT_OK(weights.Retain(graph));
  EXPECT_EQ(quota.used(), 100);
  EXPECT_EQ(*Pack(weights, graph.tensors[0]).value(), -1);
  EXPECT_FALSE(Pack(weights, graph.tensors[0], Recipe("other")).ok());
  EXPECT_FALSE(weights.Keep(graph.tensors[0]).ok());
  EXPECT_EQ(packings, 0);
}

TEST_F(ModelWeightsTest, BytesStayIfAnotherTensorHasThemToo) {
  const Tensor tied = Bytes(std::string(100'000, 'w'));
  Graph graph = {.tensors = {tied, tied}, .nodes = {{.inputs = {0}}, {.inputs = {1}}}};
  ModelWeights unlimited(shared, backend, {});
  ASSERT_OK(unlimited.Retain(graph));
  EXPECT_EQ(graph.tensors[0].constant, graph.tensors[1].constant);
  EXPECT_EQ(*unlimited.Keep(graph.tensors[1]).value(), std::byte{'w'});
}

TEST_F(ModelWeightsTest, ModelsShareTheScalesThatTheyRetain) {
  Tensor tensors[] = {Bytes("ab"), Bytes("cd")};
  ModelWeights other(shared, backend, {.memory = quota});
  for (Tensor& tensor : tensors) {
    tensor.quantization.channels =
        std::make_shared<ChannelQuantization>(ChannelQuantization{{1, 2}});
  }
  ASSERT_OK(weights.Retain(tensors[0]));
  ASSERT_OK(other.Retain(tensors[1]));
  EXPECT_EQ(tensors[0].channels(), tensors[1].channels());
  EXPECT_EQ(quota.used(), 2 + 2 + 8);
  const int64_t digested = digested_bytes;
  ASSERT_OK(Pack(weights, tensors[0]));
  EXPECT_EQ(digested_bytes, digested);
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
