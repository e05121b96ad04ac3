// Deadlines and cancellation hold while the daemon is stopped, so a call that returns here was
// ended by the client. tests/bench/deadlines.py measures how long that takes.
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "client/daemon_status.h"
#include "client/model_builder.h"
#include "hal/base/patience.h"
#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

using testing::Each;
using testing::ElementsAre;
using vts::Doubler;

Deadline Soon() { return DeadlineAfter(std::chrono::milliseconds(30)); }

template <typename Result>
testing::AssertionResult IsLate(const Result& result) {
  return Fails(result, absl::StatusCode::kDeadlineExceeded, "deadline");
}

void AwaitStop(const Process& process) { waitpid(process.pid(), nullptr, WUNTRACED); }

// Keeps a process stopped.
class Stopped {
 public:
  explicit Stopped(const Process& process) : pid_(process.pid()) {
    kill(pid_, SIGSTOP);
    AwaitStop(process);
  }
  Stopped(const Stopped&) = delete;
  Stopped& operator=(const Stopped&) = delete;
  ~Stopped() { kill(pid_, SIGCONT); }

 private:
  const pid_t pid_;
};

class StoppedDaemonTest : public DaemonTest {
 protected:
  void StartOver(std::string_view transport) {
    if (transport != "tcp") return Start({"--backend=cpu"});
    address = "127.0.0.1:0";
    Start({"--backend=cpu", "--allow-plain-tcp"});
    address = Text("127.0.0.1:", std::stoi(daemon->AwaitLine("127.0.0.1:")));
  }

  // It runs ADD, and stops itself just before the submission with that number.
  std::unique_ptr<Process> StartAccelerator(int stop_at) const {
    setenv("NNHAL_TEST_STOP_AT", Text(stop_at).c_str(), 1);
    auto process = std::make_unique<Process>(
        std::vector<std::string>{"tests/limited_daemon", npu_address, "npu", "unstated", "ADD"},
        folder / "npu.log");
    WaitUntil([&] { return Connection::Open(npu_address).ok(); }, "the accelerator listens");
    return process;
  }

  int64_t Used(const std::string& resource, const std::string& at) const {
    const auto daemons =
        GetDaemonStatus({.targets = {at}, .tcp = TcpSecurity{.allow_plain = true}});
    for (const auto& usage : daemons->at(0).accounts.at(0).quotas) {
      if (usage.resource == resource) return usage.used;
    }
    return -1;
  }

  const std::string npu_address = "unix:" + (folder / "npu.sock").string();
};

// The transport, and how many runs have gone before.
class EachPathTest : public StoppedDaemonTest,
                     public testing::WithParamInterface<std::tuple<const char*, int>> {
 protected:
  void SetUp() override {
    const auto [transport, runs] = GetParam();
    StartOver(transport);
    client = Connect(transport == std::string("grpc") ? Transport::kGrpc : Transport::kBurst);
    model = client->Compile(Doubler()).value();
    for (int run = 0; run < runs; ++run) ASSERT_TRUE(Doubles(*model));
  }

  std::optional<Client> client;
  std::optional<CompiledModel> model;
};

TEST_P(EachPathTest, RunsAndLoadsEndAndTheModelWorksAfterwards) {
  {
    const Stopped stopped(*daemon);
    for (int i = 0; i < 2; ++i)
      EXPECT_TRUE(IsLate(model->Run(Floats({1, 5}), {.deadline = Soon()})));
    EXPECT_TRUE(IsLate(client->Compile(Doubler(), {.prepare = {.deadline = Soon()}})));
    std::stop_source stop;
    const PendingRun pending = model->RunAsync(Floats({1, 7}), {.cancellation = stop.get_token()});
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    stop.request_stop();
    EXPECT_TRUE(absl::IsCancelled(pending.Wait().status()));
  }
  for (int run = 0; run < 3; ++run) ASSERT_TRUE(Doubles(*model, run));
  model.reset();
  for (const char* resource : {"models", "pools"}) {
    WaitUntil([&] { return Used(resource, address) == 0; }, "all that was given up is released");
  }
}

TEST_P(EachPathTest, NoDestructorHangs) {
  {
    const Stopped stopped(*daemon);
    model.reset();
    client.reset();
  }
  WaitUntil([&] { return Used("leases", address) == 0; }, "the lease has ended");
}

INSTANTIATE_TEST_SUITE_P(, EachPathTest,
                         testing::Values(std::tuple("burst", 0), std::tuple("burst", 1),
                                         std::tuple("burst", 3), std::tuple("grpc", 3),
                                         std::tuple("tcp", 3)));

class EachAddressTest : public StoppedDaemonTest,
                        public testing::WithParamInterface<const char*> {};

TEST_P(EachAddressTest, ConnectingEnds) {
  StartOver(GetParam());
  const Stopped stopped(*daemon);
  EXPECT_TRUE(IsLate(Client::Connect(
      {.targets = {address}, .tcp = TcpSecurity{.allow_plain = true}, .deadline = Soon()})));
}

TEST_P(EachAddressTest, ACallEndsThoughItFillsTheSocket) {
  StartOver(GetParam());
  const Client client = Connect();
  const OperandInfo large = Float32Tensor({4 << 20});
  ASSERT_OK_AND_ASSIGN(const auto model, client.Compile(Doubler(large)));
  const auto values = [&](float value) { return Floats(std::vector<float>(4 << 20, value)); };
  const std::vector<Array> ones = values(1);
  const ValidatedModel long_model = vts::Chain(OperationType::kAdd, 10'000, Float32Tensor({1}));
  ASSERT_OK(model.Run(ones));
  {
    const Stopped stopped(*daemon);
    EXPECT_TRUE(IsLate(model.Run(ones, {.deadline = Soon()})));
    EXPECT_TRUE(IsLate(client.Compile(long_model, {.prepare = {.deadline = Soon()}})));
  }
  EXPECT_TRUE(model.Run(values(2))->at(0).bytes == values(4)[0].bytes);
}

INSTANTIATE_TEST_SUITE_P(, EachAddressTest, testing::Values("unix", "tcp"));

TEST_F(StoppedDaemonTest, PreparingAgainGoesOnWhenTheRunThatNeededItHasGivenUp) {
  Start({"--backend=cpu"});
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Doubler()));
  Start({"--backend=cpu"});
  {
    const Stopped stopped(*daemon);
    EXPECT_TRUE(IsLate(model.Run(Floats({1, 2}), {.deadline = Soon()})));
  }
  WaitUntil([&] { return Used("models", address) == 1; }, "the model is prepared again");
  EXPECT_TRUE(Doubles(model));
}

// The daemon stops when it has checked the deadline, and is about to write. The first run is by
// gRPC, and the third by burst.
class LateWriteTest : public StoppedDaemonTest, public testing::WithParamInterface<int> {
 protected:
  CompiledModel Compile(const ValidatedModel& model, std::vector<std::string> targets) const {
    return Client::Connect({.targets = std::move(targets)})->Compile(model).value();
  }

  // Long enough for the run to get there on a busy machine.
  static Deadline Later() { return DeadlineAfter(std::chrono::milliseconds(250)); }

  void Resume(const Process& accelerator) const {
    kill(accelerator.pid(), SIGCONT);
    WaitUntil([&] { return Used("queued-work", npu_address) == 0; }, "the run has ended");
  }
};

TEST_P(LateWriteTest, TheCallersSharedMemoryIsLeftAlone) {
  const auto accelerator = StartAccelerator(GetParam() + 1);
  const auto input = vts::PoolOf({1, 2});
  const auto output = vts::PoolOf({0, 0});
  ASSERT_OK_AND_ASSIGN(Execution execution,
                       Execution::CreateOn(Compile(Doubler(), {npu_address}),
                                           {InputBuffer::In(input)}, {OutputBuffer::In(output)}));
  for (int run = 0; run < GetParam(); ++run) ASSERT_OK(execution.Run());
  EXPECT_TRUE(IsLate(execution.Run({.deadline = Later()})));
  AwaitStop(*accelerator);
  std::fill_n(output->data(), output->size(), std::byte{0});
  Resume(*accelerator);
  EXPECT_THAT(vts::ValuesIn(*output), Each(0));
  ASSERT_OK(execution.Run({.deadline = DeadlineAfter(std::chrono::minutes(1))}));
  EXPECT_THAT(vts::ValuesIn(*output), ElementsAre(2, 4));
}

TEST_P(LateWriteTest, NorDoesAFencedRunWriteAfterItsFence) {
  const auto accelerator = StartAccelerator(GetParam() + 1);
  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(Compile(Doubler(), {npu_address})));
  for (int run = 0; run < GetParam(); ++run) ASSERT_OK(execution.Run());
  execution.input<float>(0)[0] = 1;
  ASSERT_OK_AND_ASSIGN(const auto run, execution.Start({.duration = TimeUntil(Later())}));
  EXPECT_TRUE(IsLate(run->Wait()));
  AwaitStop(*accelerator);
  Resume(*accelerator);
  EXPECT_EQ(execution.output<float>(0)[0], 0);
}

TEST_P(LateWriteTest, ADriverBufferKeepsWhatItIsGivenNext) {
  const auto accelerator = StartAccelerator(GetParam() + 1);
  const CompiledModel model = Compile(Doubler(), {npu_address});
  const std::vector<BufferUse> uses = {{model, Direction::kOutput}};
  ASSERT_OK_AND_ASSIGN(const auto buffer, AllocateBuffer(uses));
  const auto pool = vts::PoolOf({1, 2});
  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::CreateOn(model, {InputBuffer::In(pool)},
                                                                {OutputBuffer::In(buffer)}));
  for (int run = 0; run < GetParam(); ++run) ASSERT_OK(execution.Run());
  EXPECT_TRUE(IsLate(execution.Run({.deadline = Later()})));
  AwaitStop(*accelerator);
  std::jthread writer([&] { ASSERT_OK(buffer->CopyFrom(*vts::PoolOf({7, 8}), {})); });
  Resume(*accelerator);
  writer.join();
  ASSERT_OK(buffer->CopyTo(*pool));
  EXPECT_THAT(vts::ValuesIn(*pool), ElementsAre(7, 8));
  ASSERT_OK(execution.Run());
  ASSERT_OK(buffer->CopyTo(*pool));
  EXPECT_THAT(vts::ValuesIn(*pool), ElementsAre(14, 16));
}

TEST_P(LateWriteTest, ACopyThatWasGivenUpLandsInNoBuffer) {
  const auto accelerator = StartAccelerator(GetParam() + 1);
  const CompiledModel model = Compile(Doubler(), {npu_address});
  const std::vector<BufferUse> uses = {{model, Direction::kOutput}};
  ASSERT_OK_AND_ASSIGN(const auto buffer, AllocateBuffer(uses));
  const auto pool = vts::PoolOf({7, 8});
  ASSERT_OK(buffer->CopyFrom(*pool, {}));
  {
    const Stopped stopped(*accelerator);
    const Patience patience(Later(), {});
    EXPECT_TRUE(IsLate(buffer->CopyFrom(*pool, {})));
  }
  EXPECT_FALSE(buffer->CopyTo(*pool).ok());
  ASSERT_OK(buffer->CopyFrom(*pool, {}));
}

TEST_P(LateWriteTest, StateInTheClientIsAsItWas) {
  const auto accelerator = StartAccelerator(GetParam() + 1);
  ASSERT_OK_AND_ASSIGN(const Instance instance,
                       Instance::Create(Compile(Doubler(), {npu_address}),
                                        {{.initial = Floats({1, 2})[0]}}, StatePlace::kClient));
  for (int run = 0; run < GetParam(); ++run) ASSERT_OK(instance.model().Run({}));
  EXPECT_TRUE(IsLate(instance.model().Run({}, {.deadline = Later()})));
  AwaitStop(*accelerator);
  Resume(*accelerator);
  ASSERT_OK(instance.model().Run({}));
  const auto factor = static_cast<float>(2 << GetParam());
  EXPECT_EQ(instance.GetState()->at(0).bytes, Floats({factor, 2 * factor})[0].bytes);
}

TEST_P(LateWriteTest, APlanOfSeveralStepsEndsAndWorksAfterwards) {
  using enum OperationType;
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  b.Output(b.Apply(kMul, {b.Apply(kAdd, {x, x, Activation::kNone}), x, Activation::kNone}));
  Start({"--backend=cpu"});
  const auto accelerator = StartAccelerator(GetParam() + 1);
  const CompiledModel model = Compile(b.Build().value(), {address, npu_address});
  for (int run = 0; run < GetParam(); ++run) ASSERT_OK(model.Run(Floats({1, 2})));
  EXPECT_TRUE(IsLate(model.Run(Floats({5, 6}), {.deadline = Later()})));
  AwaitStop(*accelerator);
  kill(accelerator->pid(), SIGCONT);
  EXPECT_EQ(model.Run(Floats({1, 3}))->at(0).bytes, Floats({2, 18})[0].bytes);
}

INSTANTIATE_TEST_SUITE_P(InTheFirstRunAndInABurst, LateWriteTest, testing::Values(0, 2));

}  // namespace
}  // namespace nnhal
