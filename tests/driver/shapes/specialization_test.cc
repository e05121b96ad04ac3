#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "driver/driver.h"
#include "hal/operations/built_in_types.h"
#include "tests/driver/shapes/open_models.h"
#include "tests/driver/watched_backend.h"
#include "tests/support/status_matchers.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::open_models {
namespace {

using built_in::General;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using enum OperationType;

constexpr Activation kNone = Activation::kNone;

// The cpu backend, which remembers what it was given to compile.
class Witness final : public WatchedBackend {
 public:
  Witness() : WatchedBackend(cpu::CreateBackend({.threads = 2})) {}

  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override {
    const std::scoped_lock lock(mutex_);
    ++graphs;
    charged = memory.used();
    ops.clear();
    for (const Node& node : graph.nodes) ops.push_back(node.op);
    // A graph that was lowered anew cannot tell which axes were open, so it marks them all.
    const Tensor& input = graph.tensors[graph.inputs[0]];
    if (input.open_axes + 1 == 1U << input.rank()) ++lowered_anew;
    return WatchedBackend::Compile(graph);
  }

  int graphs = 0;
  int lowered_anew = 0;
  std::vector<Op> ops;  // Of the latest.
  Quota memory;
  int64_t charged = 0;  // To `memory`, as the latest was compiled.

 private:
  std::mutex mutex_;
};

testing::AssertionResult AreClose(const std::vector<Array>& got,
                                  const std::vector<Array>& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (got[i].info != expected[i].info)
      return testing::AssertionFailure() << got[i].info << " is not " << expected[i].info;
    const auto is_close = [](float a, float b) {
      return std::abs(a - b) <= 1e-4 * (1 + std::abs(b));
    };
    if (expected[i].info.type == OperandType::kTensorFloat32
            ? !std::ranges::equal(got[i].values<float>(), expected[i].values<float>(), is_close)
            : got[i].bytes != expected[i].bytes) {
      return testing::AssertionFailure() << "output " << i << " differs";
    }
  }
  return testing::AssertionSuccess();
}

std::vector<Array> Sentences(int64_t batch, int64_t length, int64_t mask_batch = -1) {
  return {RandomFloats({batch, length, 16}),
          RandomFloats({mask_batch < 0 ? batch : mask_batch, 1, 1, length}, 2)};
}

class SpecializationTest : public testing::Test {
 protected:
  void Prepare(const ValidatedModel& model, const PrepareOptions& options = {}) {
    on_cpu = cpu->Prepare(model, options).value();
    on_reference = reference->Prepare(model, {}).value();
  }

  // The outputs of cpu, which must be those of the reference.
  std::vector<Array> Checked(const std::vector<Array>& inputs) {
    std::vector<Array> outputs = RunAt(*on_cpu, inputs).value();
    EXPECT_TRUE(AreClose(outputs, RunAt(*on_reference, inputs).value()));
    return outputs;
  }

  const std::shared_ptr<Witness> witness = std::make_shared<Witness>();
  const std::shared_ptr<Device> cpu = driver::CreateDevice(witness, reference::CreateBackend());
  const std::shared_ptr<Device> reference =
      driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend());
  std::shared_ptr<PreparedModel> on_cpu;
  std::shared_ptr<PreparedModel> on_reference;
};

TEST_F(SpecializationTest, AnEncoderIsOneGraphWithItsPatternsFound) {
  Prepare(Encoder(2, 16, 4));
  EXPECT_THAT(on_cpu->Describe()->graph, HasSubstr("f32[t0.0, 4, t0.1, 4] = attention"));
  for (const int64_t length : {5, 1, 16, 4, 33}) Checked(Sentences(1 + length % 2, length));
  EXPECT_EQ(witness->graphs, 5);
  EXPECT_EQ(witness->lowered_anew, 0);
  EXPECT_EQ(std::ranges::count(witness->ops, Op::kAttention), 2);
  EXPECT_EQ(std::ranges::count(witness->ops, Op::kLayerNorm), 4);
  EXPECT_THAT(witness->ops, Not(Contains(Op::kShape)));
  Checked(Sentences(2, 33));
  EXPECT_EQ(witness->graphs, 5);
}

TEST_F(SpecializationTest, SizesThatWereTakenForEqualMayStillBroadcast) {
  Prepare(Encoder(1, 16, 4));
  Checked(Sentences(3, 5, /*mask_batch=*/1));
  EXPECT_EQ(witness->lowered_anew, 1);
  EXPECT_TRUE(Fails(RunAt(*on_cpu, Sentences(3, 5, /*mask_batch=*/2)),
                    absl::StatusCode::kInvalidArgument, "do not broadcast"));
}

TEST_F(SpecializationTest, AResultDoesNotDependOnEarlierShapes) {
  const ValidatedModel model = Encoder(2, 16, 4);
  std::vector<std::vector<Array>> inputs = {Sentences(3, 5, 1), Sentences(2, 16)};
  for (int64_t length = 1; length <= 2 * kMaxCachedShapes; ++length)
    inputs.push_back(Sentences(1, length));
  std::vector<std::vector<std::byte>> alone;
  alone.reserve(inputs.size());
  for (const auto& each : inputs)
    alone.push_back(RunAt(*cpu->Prepare(model, {}).value(), each).value()[0].bytes);

  Prepare(model);
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (uint32_t seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int run = 0; run < 60; ++run) {
        const size_t i = random() % inputs.size();
        EXPECT_EQ(RunAt(*on_cpu, inputs[i]).value()[0].bytes, alone[i]) << i;
      }
    });
  }
}

TEST_F(SpecializationTest, RandomGraphsAgreeWithTheReferenceAtRandomShapes) {
  int runs = 0;
  for (uint32_t seed = 0; seed < 600; ++seed) {
    Prepare(RandomImageModel(seed));
    std::mt19937 random(seed);
    for (int i = 0; i < 5; ++i) {
      const auto size = [&](int64_t most) {
        return std::uniform_int_distribution<int64_t>(1, most)(random);
      };
      const Dimensions shape = {size(2), size(8), size(8), 4};
      SCOPED_TRACE(Text("seed ", seed, " at ", ShapeText(shape)));
      const auto got = RunAt(*on_cpu, {RandomFloats(shape)});
      const auto expected = RunAt(*on_reference, {RandomFloats(shape)});
      ASSERT_EQ(got.status(), expected.status());
      if (!got.ok()) continue;
      ++runs;
      ASSERT_TRUE(AreClose(*got, *expected));
    }
  }
  EXPECT_GT(runs, 1000);
  EXPECT_LT(witness->lowered_anew, witness->graphs / 3);
}

TEST_F(SpecializationTest, SizesFollowFromShapesThroughFloats) {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({0, 2}));
  const OperandId rows = b.Apply(kCast, {SizeOf(b, x, 0)}, Float32Tensor({1}));
  const OperandId share =
      b.Apply(kMul, {rows, b.Constant<float>(Float32Tensor({1}), {0.7F}), kNone});
  const OperandId size =
      b.Apply(General(kConcatenation), {b.Apply(kCast, {share}, Int32Tensor({1})), b.Ints({2}), 0});
  b.Output(b.Apply(kDiv, {b.Apply(kSlice, {x, b.Ints({0, 0}), size}), rows, kNone}));
  b.Output(size);
  Prepare(b.Build().value());
  EXPECT_THAT(Checked({RandomFloats({9, 2})})[1].values<int32_t>(), ElementsAre(6, 2));
  EXPECT_EQ(witness->graphs, 1);
  EXPECT_EQ(witness->lowered_anew, 0);
  EXPECT_THAT(witness->ops, ElementsAre(Op::kSlice, Op::kDiv, Op::kReshape));
  EXPECT_THAT(Checked({RandomFloats({1, 2})})[0].info.dimensions, ElementsAre(0, 2));
}

TEST_F(SpecializationTest, ArithmeticWrapsAsTheModelSays) {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({0, 2}));
  const OperandId large = b.Apply(General(kMul), {SizeOf(b, x, 0), b.Ints({1 << 28}), kNone});
  b.Output(b.Apply(built_in::kTruncateDiv, {large, b.Ints({1 << 28})}));
  Prepare(b.Build().value());
  EXPECT_THAT(Checked({RandomFloats({7, 2})})[0].values<int32_t>(), ElementsAre(7));
  EXPECT_THAT(Checked({RandomFloats({17, 2})})[0].values<int32_t>(), ElementsAre(1));
}

TEST_F(SpecializationTest, ASumOfOpenSizesMayBeNegative) {
  ModelBuilder b;
  const OperandId n = SizeOf(b, b.Input(Float32Tensor({0, 2})), 0);
  b.Output(b.Apply(kAdd, {b.Apply(kSub, {b.Ints({2}), n, kNone}),
                          b.Apply(kSub, {n, b.Ints({5}), kNone}), kNone}));
  Prepare(b.Build().value());
  EXPECT_THAT(Checked({RandomFloats({3, 2})})[0].values<int32_t>(), ElementsAre(-3));
}

// As ONNX's Reshape has it: a size of 0 stands for the input's own.
TEST_F(SpecializationTest, ASizeIsGuessedNotToBeZero) {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({0, 2}));
  const OperandId given = SizeOf(b, b.Input(Float32Tensor({0, 2})), 0);
  const OperandId is_zero = b.Apply(kEqual, {given, b.Ints({0})});
  const OperandId rows = b.Apply(kSelect, {is_zero, SizeOf(b, x, 0), given});
  b.Output(b.Apply(kReshape, {x, b.Apply(General(kConcatenation), {rows, b.Ints({-1}), 0})}));
  Prepare(b.Build().value());
  EXPECT_THAT(on_cpu->Describe()->graph, HasSubstr("f32[t1.0, "));
  const auto shape_for = [&](int64_t size) {
    return Checked({RandomFloats({3, 2}), RandomFloats({size, 2})})[0].info.dimensions;
  };
  EXPECT_THAT(shape_for(6), ElementsAre(6, 1));
  EXPECT_EQ(witness->lowered_anew, 0);
  EXPECT_THAT(shape_for(0), ElementsAre(3, 2));
  EXPECT_EQ(witness->lowered_anew, 1);
}

TEST_F(SpecializationTest, SizesThatAreComparedInSumsAreGuessedEqual) {
  ModelBuilder b;
  const OperandId added = b.Input(Float32Tensor({0, 2}));
  const auto present = [&] {
    return b.Apply(kConcatenation, {b.Input(Float32Tensor({0, 2})), added, 0});
  };
  const OperandId keys = present();
  const OperandId values = present();
  const OperandId are_equal = b.Apply(kEqual, {SizeOf(b, keys, 0), SizeOf(b, values, 0)});
  b.Output(b.Apply(
      kTile, {values, b.Apply(General(kSelect), {are_equal, b.Ints({1, 1}), b.Ints({2, 1})})}));
  Prepare(b.Build().value());
  EXPECT_THAT(on_cpu->Describe()->graph, Not(HasSubstr("t2.0")));
  const auto rows_for = [&](int64_t length) {
    return Checked({RandomFloats({1, 2}), RandomFloats({3, 2}), RandomFloats({length, 2})})[0]
        .info.dimensions[0];
  };
  EXPECT_EQ(rows_for(3), 4);
  EXPECT_EQ(witness->lowered_anew, 0);
  EXPECT_EQ(rows_for(4), 10);
}

TEST_F(SpecializationTest, AQuotientOfOpenSizesIsChecked) {
  ModelBuilder b;
  const OperandId n = SizeOf(b, b.Input(Float32Tensor({0, 2})), 0);
  b.Output(b.Apply(General(kDiv), {b.Apply(kMul, {n, b.Ints({3}), kNone}), n, kNone}));
  Prepare(b.Build().value());
  EXPECT_THAT(Checked({RandomFloats({5, 2})})[0].values<int32_t>(), ElementsAre(3));
  EXPECT_THAT(Checked({RandomFloats({0, 2})})[0].values<int32_t>(), ElementsAre(0));
}

TEST_F(SpecializationTest, ADecodersPastMayBeEmpty) {
  ModelBuilder b;
  const OperandId past = b.Input(Float32Tensor({0, 4}));
  const OperandId present = b.Apply(kConcatenation, {past, b.Input(Float32Tensor({0, 4})), 0});
  b.Output(b.Apply(kTanh, {present}));
  Prepare(b.Build().value());
  for (const int64_t length : {0, 3}) Checked({RandomFloats({length, 4}), RandomFloats({2, 4}, 2)});
  EXPECT_EQ(witness->lowered_anew, 0);
  Checked({RandomFloats({0, 4}), RandomFloats({0, 4})});
}

TEST_F(SpecializationTest, ShapeArithmeticStaysSmall) {
  ModelBuilder b;
  OperandId sizes = b.Apply(built_in::kShape, {b.Input(Float32Tensor({0, 2}))});
  for (int i = 0; i < 28; ++i) sizes = b.Apply(General(kConcatenation), {sizes, sizes, 0});
  b.Output(b.Apply(kSlice, {sizes, b.Ints({0}), b.Ints({1})}));
  Model model = *b.Build().value();
  for (Operand& operand : model.main.operands) {
    if (operand.lifetime == OperandLifetime::kTemporaryVariable) operand.dimensions = {};
  }
  Prepare(ValidateModel(std::move(model)).value());
  EXPECT_TRUE(Fails(RunAt(*on_cpu, {RandomFloats({3, 2})}), absl::StatusCode::kResourceExhausted,
                    "too large"));
}

TEST_F(SpecializationTest, AConstantKeepsItsShapeThroughReshapesThatARunSteers) {
  for (const Dimensions& declared :
       {Dimensions{0, 0}, Dimensions{0, 100}, Dimensions{1 << 14, 1 << 14}}) {
    ModelBuilder b;
    std::mt19937 random(1);
    const OperandId shape = b.Input(Int32Tensor({2}));
    const OperandId once = b.Apply(kReshape, {RandomWeights(b, {10'000}, random), shape});
    b.Output(b.Apply(
        kMean, {b.Apply(kReshape, {once, shape}, Float32Tensor(declared)), b.Ints({0, 1}), 0}));
    Prepare(b.Build().value());
    const std::vector<Array> inputs = {Array::Of<int32_t>(Int32Tensor({2}), {100, 100})};
    if (declared[0] == 0) {
      Checked(inputs);
    } else {
      EXPECT_TRUE(IsRefused(RunAt(*on_cpu, inputs), "is declared as"));
    }
  }
}

TEST_F(SpecializationTest, AnglesOfAnOpenWidthMayBroadcast) {
  ModelBuilder b;
  const std::vector<OperandId> x = b.ApplyMany(kSplit, {b.Input(Float32Tensor({1, 64})), 1, 2}, 2);
  const OperandId cosines = b.Input(Float32Tensor({1, 0}));
  const OperandId sines = b.Input(Float32Tensor({1, 0}));
  const auto times = [&](OperandId half, OperandId angles) {
    return b.Apply(kMul, {half, angles, kNone});
  };
  b.Output(b.Apply(kConcatenation,
                   {b.Apply(kSub, {times(x[0], cosines), times(x[1], sines), kNone}),
                    b.Apply(kAdd, {times(x[1], cosines), times(x[0], sines), kNone}), 1}));
  Prepare(b.Build().value());
  for (const int64_t width : {1, 32})
    Checked({RandomFloats({1, 64}), RandomFloats({1, width}, 2), RandomFloats({1, width}, 3)});
}

TEST_F(SpecializationTest, ASmallInputSteersAShapeWithoutACut) {
  ModelBuilder b;
  const OperandId x = b.Apply(kTanh, {b.Input(Float32Tensor({8, 2}))});
  const OperandId count = b.Input(Int32Tensor({1}));
  const OperandId size = b.Apply(General(kConcatenation),
                                 {b.Apply(kAdd, {count, b.Ints({1}), kNone}), b.Ints({2}), 0});
  b.Output(b.Apply(kSlice, {x, b.Ints({0, 0}), size}));
  Prepare(b.Build().value());
  const auto with = [](int32_t value) {
    return std::vector{RandomFloats({8, 2}), Array::Of<int32_t>(Int32Tensor({1}), {value})};
  };
  EXPECT_THAT(Checked(with(2))[0].info.dimensions, ElementsAre(3, 2));
  EXPECT_THAT(Checked(with(-2))[0].info.dimensions, ElementsAre(8, 2));
  EXPECT_EQ(witness->graphs, 2);
  EXPECT_THAT(witness->ops, ElementsAre(Op::kTanh, Op::kSlice));
  EXPECT_TRUE(Fails(RunAt(*on_cpu, with(8)), absl::StatusCode::kInvalidArgument,
                    "operation 3 (SLICE): size[0] must be -1 to 8"));
}

TEST_F(SpecializationTest, ASizeFromDataCutsTheGraphOnlyThere) {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({0, 3}));
  const OperandId flat =
      b.Apply(kReshape, {x, b.Apply(kMul, {SizeOf(b, x, 0), b.Ints({3}), kNone})});
  const OperandId places = b.Apply(
      built_in::kWhere, {b.Apply(kGreater, {flat, b.Constant<float>(Float32Tensor({1}), {0})})},
      Int32Tensor({0, 1}));
  const OperandId picked = b.Apply(built_in::kGatherNd, {flat, places});
  b.Output(b.Apply(kReshape, {picked, b.Apply(General(kConcatenation),
                                              {b.Ints({1}), SizeOf(b, picked, 0), 0})}));
  Prepare(b.Build().value());
  EXPECT_THAT(Checked({RandomFloats({9, 3})})[0].values<float>(), Each(testing::Gt(0)));
  EXPECT_EQ(witness->graphs, 2);
}

TEST_F(SpecializationTest, ARankMayBeUnknown) {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({}));
  const OperandId flat = b.Apply(General(kReshape), {x, b.Ints({-1})});
  b.Output(b.Apply(General(kReshape), {b.Apply(kTanh, {flat}), b.Apply(built_in::kShape, {x})}));
  Prepare(b.Build().value());
  for (const Dimensions& shape : {Dimensions{3}, Dimensions{2, 1, 3, 2, 2}}) {
    EXPECT_EQ(Checked({RandomFloats(shape)})[0].info.dimensions, shape);
  }
  EXPECT_EQ(witness->graphs, 2);
}

TEST_F(SpecializationTest, ObeysTheDeadline) {
  Prepare(Encoder(1, 16, 4));
  EXPECT_TRUE(Fails(RunAt(*on_cpu, Sentences(1, 3), {.deadline = DeadlineAfter({})}),
                    absl::StatusCode::kDeadlineExceeded, "deadline"));
  EXPECT_EQ(witness->graphs, 0);
}

TEST_F(SpecializationTest, IsChargedAndCachedShapesGiveWay) {
  const ValidatedModel model = Encoder(4, 16, 4);
  const Quota roomy("the quota", 1 << 30);
  Prepare(model, {.tenant = {.memory = roomy}});
  Checked(Sentences(1, 20));
  const int64_t for_one = roomy.used();
  for (int64_t length = 1; length < 20; ++length) Checked(Sentences(1, length));
  const int64_t for_many = roomy.used();
  ASSERT_GT(for_many, for_one + (500 << 10));
  on_cpu = nullptr;

  Prepare(model,
          {.tenant = {.account = 1, .memory = Quota("the quota", (for_one + for_many) / 2)}});
  for (int64_t length = 20; length > 0; --length) Checked(Sentences(1, length));
}

TEST_F(SpecializationTest, AGraphThatIsLoweredAnewPaysForItsQuantizedBiases) {
  constexpr int64_t kColumns = 1 << 15;
  ModelBuilder b;
  const auto real = [&](OperandId x) { return b.Apply(kDequantize, {x}, Float32Tensor({0, 1})); };
  const OperandId sum =
      b.Apply(kAdd, {b.Input(Float32Tensor({0, 1})), b.Input(Float32Tensor({0, 1})), kNone});
  const OperandId x = real(b.Apply(kQuantize, {sum}, Int8Tensor({0, 1}, 0.125, 0)));
  const OperandId weights =
      b.Constant<int8_t>(Int8Tensor({kColumns, 1}, 1, 0), std::vector<int8_t>(kColumns, 1));
  const OperandId bias = b.Constant<float>(Float32Tensor({kColumns}), std::vector<float>(kColumns));
  const OperandId product = b.Apply(kFullyConnected, {x, real(weights), bias, kNone});
  b.Output(b.Apply(kQuantize, {product}, Int8Tensor({0, kColumns}, 0.125, 0)));
  witness->memory = Quota("the quota", 1 << 30);
  // Only its digest tells that the new bias is the one with which the weights were packed.
  const auto digest = [](std::span<const std::byte> bytes) {
    return driver::Digest{
        std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()})};
  };
  const auto device = driver::CreateDevice(witness, reference::CreateBackend(), {digest});
  const auto model =
      device->Prepare(b.Build().value(), {.tenant = {.memory = witness->memory}}).value();
  const int64_t prepared = witness->memory.used();
  EXPECT_EQ(RunAt(*model, {RandomFloats({1, 1}), RandomFloats({2, 1})}).status(), absl::OkStatus());
  ASSERT_EQ(witness->lowered_anew, 1);  // The rows were guessed to be equal.
  EXPECT_GE(witness->charged - prepared, kColumns * int64_t{sizeof(int32_t)});
}

TEST_F(SpecializationTest, KeepsNoPoolOfTheModel) {
  std::weak_ptr<const Memory> pool;
  {
    const ValidatedModel model = Encoder(1, 16, 4);
    pool = model->pools.at(0);
    Prepare(model);
  }
  EXPECT_TRUE(pool.expired());
  Checked(Sentences(2, 3));
  Checked(Sentences(2, 3, /*mask_batch=*/1));
}

}  // namespace
}  // namespace nnhal::open_models
