// Remote devices. TLS is tested from the command line, in tests/end_to_end/daemon/test_remote.py.
#include <csignal>
#include <numeric>
#include <set>
#include <thread>

#include "client/model_builder.h"
#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

class TcpTest : public DaemonTest {
 protected:
  void StartOnAnyPort(std::vector<std::string> flags = {}) {
    address = "127.0.0.1:0";
    flags.emplace_back("--allow-plain-tcp");
    Start(std::move(flags));
    address = Text("127.0.0.1:", std::stoi(daemon->AwaitLine("127.0.0.1:")));
  }
};

TEST_F(TcpTest, TensorsAndConstantsMayBeFarAboveTheMessageLimit) {
  StartOnAnyPort();
  constexpr int64_t kElements = kMaxMessageBytes / 4 + 1001;
  std::vector<int32_t> values(kElements);
  std::iota(values.begin(), values.end(), 0);
  ModelBuilder builder;
  const OperandInfo info = Int32Tensor({kElements});
  builder.Output(
      builder.Apply(OperationType::kSub,
                    {builder.Input(info), builder.Constant(info, values), Activation::kNone}));
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(*builder.Build()));
  Array input = Array::Of(info, values);
  for (const int32_t last : {5, 7}) {
    reinterpret_cast<int32_t*>(input.bytes.data())[kElements - 1] = kElements - 1 + last;
    ASSERT_OK_AND_ASSIGN(const auto outputs, model.Run({input}));
    const std::span<const int32_t> differences = outputs[0].values<int32_t>();
    EXPECT_EQ(differences.back(), last);
    EXPECT_EQ(std::count(differences.begin(), differences.end(), 0), kElements - 1);
  }
}

TEST_F(TcpTest, ALeaseStaysWithOneOfSeveralDaemonsAndPassesOverADeadOne) {
  StartOnAnyPort({"--backend=cpu"});
  const std::unique_ptr<Process> first = std::move(daemon);
  const std::string first_address = address;
  StartOnAnyPort({"--backend=reference"});
  address = Text("ipv4:", first_address, ",", address);
  const auto devices_of_leases = [&] {
    std::multiset<std::string> names;
    for (int lease = 0; lease < 4; ++lease) {
      const CompiledModel model = Connect().Compile(vts::Doubler()).value();
      for (int run = 0; run < 5; ++run) EXPECT_TRUE(Doubles(model));
      names.insert(model.device().name);
    }
    return names;
  };
  EXPECT_THAT(devices_of_leases(), testing::ElementsAre("cpu", "cpu", "reference", "reference"));
  first->Stop(SIGKILL);
  EXPECT_THAT(devices_of_leases(), testing::Each("reference"));
}

TEST_F(TcpTest, ALeaseEndsWithItsConnection) {
  StartOnAnyPort({"--quota", "address:127.0.0.1", "leases=1"});
  const auto open = [&] { return Connection::Open(address, {.allow_plain = true}); };
  ASSERT_OK_AND_ASSIGN(auto lease, open());
  EXPECT_TRUE(Fails(open(), absl::StatusCode::kResourceExhausted, "address:127.0.0.1"));
  lease = nullptr;
  WaitUntil([&] { return open().ok(); }, "the lease has ended");
}

TEST_F(TcpTest, DeadlinesAndRecoveryWork) {
  StartOnAnyPort();
  const Client client = Connect();
  ASSERT_OK_AND_ASSIGN(const auto doubler, client.Compile(vts::Doubler()));
  ASSERT_OK_AND_ASSIGN(const auto endless, client.Compile(vts::EndlessLoop()));
  const ExecuteOptions soon = {.deadline = DeadlineAfter(std::chrono::milliseconds(20)),
                               .loop_timeout = kMaxLoopTimeout};
  EXPECT_TRUE(Fails(endless.Run(Floats({1}), soon), absl::StatusCode::kDeadlineExceeded,
                    "deadline has passed"));

  auto in_flight = endless.RunAsync(Floats({1}), {.loop_timeout = kMaxLoopTimeout});
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  ASSERT_FALSE(in_flight.fence()->Poll());
  daemon->Stop(SIGKILL);
  EXPECT_EQ(ErrorStatusOf(in_flight.Wait().status()), ErrorStatus::kDeadObject);
  Start({"--allow-plain-tcp"});
  EXPECT_TRUE(Doubles(doubler));
}

}  // namespace
}  // namespace nnhal
