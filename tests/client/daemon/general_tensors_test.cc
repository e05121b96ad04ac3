// Int64, rank 0 and empty tensors through the SDK and a real daemon.
#include <fcntl.h>

#include "client/model_builder.h"
#include "hal/operations/built_in_types.h"
#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

using built_in::General;
using testing::ElementsAre;
using enum OperationType;

constexpr int64_t kLarge = (int64_t{1} << 60) + 1;  // Neither int32 nor a double holds it.

// x + y.
ValidatedModel Sum(const OperandInfo& x, const OperandInfo& y) {
  ModelBuilder b;
  b.Output(b.Apply(General(kAdd), {b.Input(x), b.Input(y), Activation::kNone}));
  return b.Build().value();
}

Array Longs(Dimensions shape, const std::vector<int64_t>& values) {
  return Array::Of(Int64Tensor(std::move(shape)), values);
}

// The parameter is the way to the daemon. Runs are repeated, so that a burst takes over.
class GeneralTensorsTest : public DaemonTest, public testing::WithParamInterface<const char*> {
 protected:
  CompiledModel Compile(const ValidatedModel& model) {
    const std::string way = GetParam();
    if (daemon == nullptr && way == "tcp") {
      address = "127.0.0.1:0";
      Start({"--allow-plain-tcp"});
      address = Text("127.0.0.1:", std::stoi(daemon->AwaitLine("127.0.0.1:")));
    } else if (daemon == nullptr) {
      Start();
    }
    return Connect(way == "burst" ? Transport::kBurst : Transport::kGrpc).Compile(model).value();
  }
};
INSTANTIATE_TEST_SUITE_P(Ways, GeneralTensorsTest, testing::Values("burst", "grpc", "tcp"));

TEST_P(GeneralTensorsTest, ArraysKeepTheirTypeAndShape) {
  const CompiledModel model = Compile(Sum(Int64Tensor({}), Int64Tensor({})));
  const struct {
    Array x, sum;
  } kCases[] = {
      {Longs({}, {kLarge}), Longs({}, {kLarge + 2})},
      {Longs({1}, {kLarge}), Longs({1}, {kLarge + 2})},
      {Longs({1, 0, 4}, {}), Longs({1, 0, 4}, {})},
  };
  for (int round = 0; round < 3; ++round) {
    for (const auto& [x, sum] : kCases) {
      ASSERT_OK_AND_ASSIGN(const auto outputs, model.Run({x, Longs({}, {2})}));
      EXPECT_EQ(outputs[0].info, sum.info.WithExactShape(sum.info.dimensions));
      EXPECT_EQ(outputs[0].bytes, sum.bytes);
    }
  }
}

TEST_P(GeneralTensorsTest, AnUnknownSizeMayBeZero) {
  const CompiledModel model = Compile(vts::Doubler(Float32Tensor({1, 0, 4})));
  for (int run = 0; run < 3; ++run) {
    ASSERT_OK_AND_ASSIGN(const auto outputs,
                         model.Run({Array::Of<float>(Float32Tensor({1, 0, 4}), {})}));
    EXPECT_THAT(outputs[0].info.dimensions, ElementsAre(1, 0, 4));
    EXPECT_TRUE(outputs[0].bytes.empty());
  }
  EXPECT_TRUE(
      IsRefused(model.Run({Array::Of<float>(Float32Tensor({0, 1, 4}), {})}), "must have shape"));
  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(model, {{1, 0, 4}}, {{1, 0, 4}}));
  EXPECT_THAT(execution.Run().value().output_shapes[0].dimensions, ElementsAre(1, 0, 4));
  const std::vector inputs = {InputBuffer::Exactly({}, {1, 0, 4})};
  const std::vector outputs = {OutputBuffer::Exactly({}, {1, 0, 4})};
  ASSERT_OK(model.Start(inputs, outputs).value()->Wait());
  EXPECT_TRUE(IsRefused(model.RunOn(std::vector{InputBuffer()}, outputs), "has no value"));
}

TEST_P(GeneralTensorsTest, DeclaredShapesAreTakenAsTheyStand) {
  const OperandInfo number = Int64Tensor({}).WithExactShape({});
  const CompiledModel empty = Compile(Sum(Int64Tensor({}).WithExactShape({0, 2}), number));
  ASSERT_OK_AND_ASSIGN(const auto outputs, empty.Run({Longs({0, 2}, {}), Longs({}, {1})}));
  EXPECT_THAT(outputs[0].info.dimensions, ElementsAre(0, 2));
  EXPECT_TRUE(IsRefused(empty.Run({Longs({1, 2}, {1, 2}), Longs({}, {1})}),
                        "input 0: must have shape [0, 2]"));
  EXPECT_TRUE(
      IsRefused(empty.Run({Longs({0, 2}, {}), Longs({1}, {1})}), "input 1: must have shape []"));

  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(Compile(Sum(number, number))));
  for (int64_t run = 0; run < 3; ++run) {
    ASSERT_EQ(execution.input<int64_t>(0).size(), 1);
    execution.input<int64_t>(0)[0] = kLarge;
    execution.input<int64_t>(1)[0] = run;
    ASSERT_OK(execution.Run());
    EXPECT_EQ(execution.output<int64_t>(0)[0], kLarge + run);
  }
  EXPECT_TRUE(execution.input<int32_t>(0).empty());
  EXPECT_TRUE(IsRefused(execution.Run(), "which is stored as int64_t"));
}

TEST_P(GeneralTensorsTest, ADriverBufferHoldsRankZero) {
  const OperandInfo number = Int64Tensor({}).WithExactShape({});
  const CompiledModel model = Compile(Sum(number, number));
  const std::vector<BufferUse> uses = {{model, Direction::kOutput}, {model, Direction::kInput}};
  ASSERT_OK_AND_ASSIGN(const auto first, AllocateBuffer(uses));
  ASSERT_OK_AND_ASSIGN(const auto second, AllocateBuffer(uses));
  ASSERT_OK_AND_ASSIGN(const auto memory, Memory::CopyOf(Longs({}, {kLarge}).bytes));
  ASSERT_OK(first->CopyFrom(*memory, {}));
  ASSERT_OK(model.RunOn(std::vector{InputBuffer::In(first), InputBuffer::In(memory)},
                        std::vector{OutputBuffer::In(second)}));
  EXPECT_THAT(second->GetShape().value(), ElementsAre());
  ASSERT_OK_AND_ASSIGN(const auto result, Memory::CreateShared(sizeof(int64_t)));
  ASSERT_OK(second->CopyTo(*result));
  EXPECT_EQ(std::vector(result->data(), result->data() + result->size()),
            Longs({}, {2 * kLarge}).bytes);
}

using GeneralTensorsDaemonTest = DaemonTest;

TEST_F(GeneralTensorsDaemonTest, TheDaemonChecksNamedSizes) {
  Start();
  OperandInfo named = Int64Tensor({0});
  named.size_names = {"batch"};
  const auto connection = OpenLease();
  ASSERT_OK_AND_ASSIGN(const Handle model, connection->PrepareModel("cpu", *Sum(named, named), {}));
  const Request request = {.inputs = {{.location = {0, 0, 16}, .dimensions = {2}},
                                      {.location = {0, 0, 8}, .dimensions = {1}}},
                           .outputs = {{.location = {0, 16, 16}}},
                           .pools = {Memory::CreateShared(32).value()}};
  EXPECT_TRUE(IsRefused(connection->Execute(model, request, {}), "batch"));
}

TEST_F(GeneralTensorsDaemonTest, TheCacheAndTheDescriptionKeepThem) {
  Start();
  const OperandInfo number = Int64Tensor({}).WithExactShape({});
  const UniqueFd model_file(open((folder / "model").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  const UniqueFd data_file(open((folder / "data").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  const CacheFiles files = {
      {model_file.get()}, {data_file.get()}, std::string(kCacheTokenBytes, 't')};
  const CompileOptions options = {.devices = {"cpu"}, .prepare = {.cache = files}};
  std::set<std::filesystem::file_time_type> times_of_saving;
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Sum(number, number), options));
    ASSERT_OK_AND_ASSIGN(const auto outputs, model.Run({Longs({}, {kLarge}), Longs({}, {1})}));
    EXPECT_EQ(outputs[0].info, number);
    EXPECT_EQ(outputs[0].values<int64_t>()[0], kLarge + 1);
    EXPECT_THAT(model.prepared()->Describe().value().graph, testing::HasSubstr("i64"));
    EXPECT_GT(std::filesystem::file_size(folder / "model"), 0);
    times_of_saving.insert(std::filesystem::last_write_time(folder / "model"));
  }
  EXPECT_EQ(times_of_saving.size(), 1);
}

TEST_F(GeneralTensorsDaemonTest, ADaemonWithoutTheFeatureIsNotSentThem) {
  Start({"--disable=general-tensors"});
  const auto is_too_old = [](const auto& result, const char* what) {
    return Fails(result, absl::StatusCode::kUnimplemented,
                 Text(what, ": it lacks the feature general-tensors"));
  };
  const Client client = Connect();
  const ValidatedModel longs = Sum(Int64Tensor({1}), Int64Tensor({1}));
  EXPECT_TRUE(is_too_old(client.Compile(longs), "a model with a TENSOR_INT64"));
  EXPECT_TRUE(Fails(OpenLease()->PrepareModel("cpu", *longs, {}), absl::StatusCode::kUnimplemented,
                    "does not offer general-tensors"));
  ModelBuilder b;
  b.Output(b.Apply(built_in::kCeil, {b.Input(Float32Tensor({1}))}));
  EXPECT_TRUE(is_too_old(client.Compile(b.Build().value()), "the built-in CEIL"));

  ASSERT_OK(client.Compile(Sum(Float32Tensor({1}), Float32Tensor({1}))));
  ASSERT_OK_AND_ASSIGN(const auto model, client.Compile(vts::Doubler(Float32Tensor({0}))));
  for (int run = 0; run < 3; ++run) {
    EXPECT_TRUE(is_too_old(model.Run(Floats({})), "an empty tensor as input 0"));
    EXPECT_TRUE(Doubles(model));
  }
}

}  // namespace
}  // namespace nnhal
