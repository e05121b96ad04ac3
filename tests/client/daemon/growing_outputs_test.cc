// Outputs that are larger than the client has expected. The daemon's own counts show what ran.
#include <numeric>

#include "client/daemon_status.h"
#include "client/model_builder.h"
#include "hal/operations/built_in_types.h"
#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

// Gives the positions at which its input is true.
ValidatedModel Positions() {
  ModelBuilder builder;
  builder.Output(
      builder.Apply(built_in::kWhere, {builder.Input(BoolTensor({0}))}, Int64Tensor({0, 1})));
  return builder.Build().value();
}

ValidatedModel Negation() {
  ModelBuilder builder;
  builder.Output(builder.Apply(OperationType::kNeg, {builder.Input(Float32Tensor({0}))}));
  return builder.Build().value();
}

testing::AssertionResult FindsAll(const CompiledModel& positions, int64_t count) {
  const auto outputs =
      positions.Run({Array::Of(BoolTensor({count}), std::vector<uint8_t>(count, 1))});
  if (!outputs.ok()) return testing::AssertionFailure() << outputs.status();
  std::vector<int64_t> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  return testing::AssertionResult(std::ranges::equal((*outputs)[0].values<int64_t>(), expected));
}

class GrowingOutputsTest : public DaemonTest {
 protected:
  DaemonStatus Status() const {
    return GetDaemonStatus({.targets = {address}, .tcp = TcpSecurity{.allow_plain = true}})
        .value()[0];
  }
  int64_t Runs() const { return Status().clients[0].models[0].statistics.runs; }
  int64_t Used(const std::string& resource) const {
    const std::vector<QuotaStatus> quotas = Status().accounts[0].quotas;
    return std::ranges::find(quotas, resource, &QuotaStatus::resource)->used;
  }

  // The last size is too large to cross TCP within a message.
  void ExpectOneRunForEachCall(const Client& client) const {
    constexpr int64_t kSizes[] = {3000, 10, 9000, 20'000, 600'000};
    {
      ASSERT_OK_AND_ASSIGN(const auto model, client.Compile(Positions()));
      for (const int64_t size : kSizes) EXPECT_TRUE(FindsAll(model, size)) << size;
      EXPECT_EQ(Runs(), std::ssize(kSizes));
      EXPECT_LE(Used("pools"), 2);  // The staging area and a ring, and no spill.
    }
    ASSERT_OK_AND_ASSIGN(const auto model, client.Compile(Negation()));
    for (const int64_t size : kSizes) {
      ASSERT_OK_AND_ASSIGN(
          const auto outputs,
          model.Run({Array::Of(Float32Tensor({size}), std::vector<float>(size, 2))}));
      EXPECT_EQ(std::ranges::count(outputs[0].values<float>(), -2), size);
    }
    EXPECT_EQ(Runs(), std::ssize(kSizes));
  }
};

TEST_F(GrowingOutputsTest, TakeOneRunThroughTheRing) {
  Start({"--backend=cpu"});
  ExpectOneRunForEachCall(Connect());
}

TEST_F(GrowingOutputsTest, TakeOneRunByGrpc) {
  Start({"--backend=cpu"});
  ExpectOneRunForEachCall(Connect(Transport::kGrpc));
}

TEST_F(GrowingOutputsTest, TakeOneRunOverTcp) {
  address = "127.0.0.1:0";
  Start({"--backend=cpu", "--allow-plain-tcp"});
  address = Text("127.0.0.1:", std::stoi(daemon->AwaitLine("127.0.0.1:")));
  ExpectOneRunForEachCall(Connect());
}

TEST_F(GrowingOutputsTest, TakeASecondRunWithoutTheFeature) {
  Start({"--backend=cpu", "--disable=spills"});
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Positions()));
  EXPECT_TRUE(FindsAll(model, 3000));
  EXPECT_EQ(Runs(), 2);
}

TEST_F(GrowingOutputsTest, AreOnlyReportedIfTheBufferIsTheCallers) {
  Start({"--backend=cpu"});
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Positions()));
  const std::vector<std::byte> all_true(100, std::byte{1});
  std::vector<std::byte> room(8);
  ASSERT_OK_AND_ASSIGN(const ExecutionResult result,
                       model.RunOn({{InputBuffer{all_true, {100}}}}, {{OutputBuffer{room}}}));
  EXPECT_FALSE(result.has_values());
  EXPECT_THAT(result.output_shapes[0].dimensions, testing::ElementsAre(100, 1));
}

TEST_F(GrowingOutputsTest, ObeyTheQuotaAndLeaveSmallerRunsPossible) {
  Start({"--backend=cpu", "--quota", "default", "memory=12M"});
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Positions()));
  // The result fits the quota once, but not again as a spill.
  EXPECT_THAT(FindsAll(model, 900'000).message(), testing::HasSubstr("RESOURCE_EXHAUSTED"));
  EXPECT_TRUE(FindsAll(model, 5000));
}

TEST_F(GrowingOutputsTest, SeldomNeedNewMemory) {
  Start({"--backend=cpu"});
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Negation()));
  const std::byte* last_place = nullptr;
  int moves = 0;
  const auto note = [&](size_t, const Dimensions&, std::span<const std::byte> bytes) {
    moves += std::exchange(last_place, bytes.data()) != bytes.data();
  };
  const std::shared_ptr<Memory> input = Memory::CreateShared(4 * 4000).value();
  for (int64_t size = 2000; size < 4000; size += 10) {
    const InputBuffer part = {std::span(input->data(), 4 * size), {size}, input};
    ASSERT_OK(model.RunFor(note, {&part, 1}));
  }
  EXPECT_LE(moves, 5);
}

}  // namespace
}  // namespace nnhal
