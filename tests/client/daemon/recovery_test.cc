// The death of a daemon, and fork.
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

using vts::Doubler;

testing::AssertionResult IsDead(const absl::Status& status) {
  if (ErrorStatusOf(status) == ErrorStatus::kDeadObject) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got " << status;
}

class DaemonLossTest : public DaemonTest, public testing::WithParamInterface<int> {};

TEST_P(DaemonLossTest, EveryCallInFlightFailsAndAllWorksAgainAfterwards) {
  Start();
  const Client client = Connect();
  ASSERT_OK_AND_ASSIGN(const auto doubler, client.Compile(Doubler()));
  ASSERT_OK_AND_ASSIGN(const auto buffer, AllocateBuffer(std::vector<BufferUse>{{doubler}}));
  ASSERT_OK(buffer->CopyFrom(*vts::PoolOf({3, 4}), {}));
  const auto output = vts::PoolOf({0, 0});
  ASSERT_OK_AND_ASSIGN(Execution on_buffer, Execution::CreateOn(doubler, {InputBuffer::In(buffer)},
                                                                {OutputBuffer::In(output)}));
  for (int run = 0; run < 3; ++run) ASSERT_OK(on_buffer.Run());

  // Nothing but the daemon's death can end these in time.
  const ExecuteOptions patient = {.loop_timeout = kMaxLoopTimeout};
  ASSERT_OK_AND_ASSIGN(const auto by_grpc, client.Compile(vts::EndlessLoop()));
  ASSERT_OK_AND_ASSIGN(const auto by_burst, client.Compile(vts::EndlessLoop()));
  for (int run = 0; run < 2; ++run) by_burst.Run(Floats({1}), {.loop_timeout = {}}).IgnoreError();
  auto plain = by_grpc.RunAsync(Floats({1}), patient);
  auto burst = by_burst.RunAsync(Floats({1}), patient);
  const auto never = std::make_shared<Fence>();
  ASSERT_OK_AND_ASSIGN(const auto fenced, on_buffer.Start({{never}}));
  ASSERT_OK_AND_ASSIGN(const auto exported, ImportFence(*fenced->Export()));
  auto waiting = std::async(std::launch::async, [&] { return fenced->Wait(); });
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  ASSERT_FALSE(plain.fence()->Poll());

  daemon->Stop(GetParam());
  EXPECT_TRUE(IsDead(plain.Wait().status()));
  EXPECT_TRUE(IsDead(burst.Wait().status()));
  EXPECT_TRUE(IsDead(waiting.get()));
  EXPECT_FALSE(exported->Wait().ok());
  EXPECT_TRUE(IsDead(doubler.Run(Floats({1, 2})).status()));
  EXPECT_TRUE(IsDead(client.Compile(Doubler()).status()));

  Start();
  for (int run = 0; run < 3; ++run) EXPECT_TRUE(Doubles(doubler));
  EXPECT_EQ(Footprint::Of(daemon->pid()).burst_threads, 1);
  EXPECT_TRUE(Fails(on_buffer.Run(), absl::StatusCode::kInternal, "not initialized"));
  ASSERT_OK(buffer->CopyFrom(*vts::PoolOf({5, 6}), {}));
  ASSERT_OK(on_buffer.Run());
  EXPECT_THAT(vts::ValuesIn(*output), testing::ElementsAre(10, 12));
}
INSTANTIATE_TEST_SUITE_P(Signals, DaemonLossTest, testing::Values(SIGKILL, SIGTERM));

using RecoveryTest = DaemonTest;

TEST_F(RecoveryTest, ARestartBetweenRunsGoesUnnoticed) {
  Start();
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Doubler()));
  for (int restart = 0; restart < 3; ++restart) {
    for (int run = 0; run < 3; ++run) ASSERT_TRUE(Doubles(model));
    Start();
  }
}

TEST_F(RecoveryTest, APrivateDaemonIsStartedAgain) {
  const auto link =
      DaemonLink::Open([] { return Connection::OpenPrivate(1); }, Transport::kBurst).value();
  const auto first = link->Current().value();
  pid_t child = 0;
  std::ifstream(Text("/proc/self/task/", gettid(), "/children")) >> child;
  if (child == 0) GTEST_SKIP() << "this kernel does not list a process's children";
  ASSERT_EQ(kill(child, SIGKILL), 0);
  WaitUntil([&] { return !first->IsAlive(); }, "the death is noticed");
  ASSERT_OK(link->Current().value()->PrepareModel("cpu", *Doubler(), {}));
}

TEST_F(RecoveryTest, AForkedChildGetsAnErrorAndLeavesItsParentUnharmed) {
  Start();
  auto client = std::make_unique<Client>(Connect());
  auto model = std::make_unique<CompiledModel>(client->Compile(Doubler()).value());
  const auto gate = std::make_shared<Fence>();
  ASSERT_OK_AND_ASSIGN(auto fenced, Execution::Create(*model)->Start({{gate}}));
  {
    // So that locks are held at some of the forks.
    const std::jthread busy([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) ASSERT_TRUE(Doubles(*model));
    });
    for (int i = 0; i < 30; ++i) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(60);
        bool all_refused = true;
        for (const absl::Status& status :
             {model->Run(Floats({1, 2})).status(), client->Compile(Doubler()).status(),
              Client::Connect({.targets = {address}}).status(), fenced->Wait()}) {
          all_refused &= Fails(status, absl::StatusCode::kFailedPrecondition, "fork");
        }
        fenced = nullptr;
        model = nullptr;
        client = nullptr;
        _exit(all_refused ? 0 : 1);
      }
      int status = -1;
      waitpid(child, &status, 0);
      ASSERT_EQ(status, 0);
    }
  }
  gate->Signal(absl::OkStatus());
  ASSERT_OK(fenced->Wait());
}

TEST_F(RecoveryTest, AForkedChildKeepsNoLeaseAlive) {
  Start({"--quota", "default", "leases=1"});
  auto lease = OpenLease();
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  lease = nullptr;
  WaitUntil([&] { return Connection::Open(address).ok(); }, "the lease has ended");
  kill(child, SIGKILL);
  EXPECT_EQ(waitpid(child, nullptr, 0), child);
}

}  // namespace
}  // namespace nnhal
