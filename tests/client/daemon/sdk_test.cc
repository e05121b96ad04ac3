// The C++ SDK against a real daemon.
#include <fcntl.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <thread>

#include "hal/base/cpu_access.h"
#include "tests/client/daemon/process.h"
#include "tests/driver/pixel_model.h"

namespace nnhal {
namespace {

using testing::ElementsAre;
using vts::Doubler;

using SdkTest = DaemonTest;

TEST_F(SdkTest, RepeatedRunsGoThroughABurstUnlessToldNotTo) {
  Start();
  for (const Transport transport : {Transport::kGrpc, Transport::kBurst}) {
    ASSERT_OK_AND_ASSIGN(const CompiledModel model, Connect(transport).Compile(Doubler()));
    EXPECT_EQ(model.device().name, "cpu");
    ASSERT_TRUE(Doubles(model));
    EXPECT_EQ(Footprint::Of(daemon->pid()).burst_threads, 0);
    for (int run = 0; run < 100; ++run) ASSERT_TRUE(Doubles(model, static_cast<float>(run)));
    EXPECT_EQ(Footprint::Of(daemon->pid()).burst_threads, transport == Transport::kBurst ? 1 : 0);
  }
}

TEST_F(SdkTest, ThreadsShareAModelWhoseShapesChange) {
  Start();
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Doubler(Float32Tensor({0}))));
  std::vector<std::jthread> threads;
  for (int thread = 1; thread <= 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int run = 0; run < 50; ++run) {
        const size_t size = 1 + run / 3 * 100 * thread;
        ASSERT_OK_AND_ASSIGN(const auto outputs, model.Run(Floats(std::vector<float>(size, run))));
        ASSERT_EQ(outputs[0].bytes, Floats(std::vector<float>(size, 2 * run))[0].bytes);
      }
    });
  }
}

TEST_F(SdkTest, NamesAWrongInputAndCarriesOn) {
  Start();
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(vts::TimesTen(1)));
  const auto run = [&](int32_t index) {
    return model.Run({Array::Of<int32_t>(Int32Tensor({1}), {index})});
  };
  EXPECT_TRUE(IsRefused(model.Run(Floats({1})), "must be TENSOR_INT32"));
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(IsRefused(run(77), "77"));
    EXPECT_THAT(run(3)->at(0).values<float>()[0], 30);
  }
}

TEST_F(SdkTest, AnExecutionIsFilledInPlace) {
  Start();
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Doubler(Float32Tensor({0}))));
  EXPECT_TRUE(IsRefused(Execution::Create(model), "input 0 needs a fully known shape"));
  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(model, {{3}}, {{3}}));
  for (const float value : {1.0F, 2.0F, 3.0F, 4.0F}) {
    std::ranges::fill(execution.input<float>(0), value);
    ASSERT_OK_AND_ASSIGN(const auto result, execution.Run({.measure_timing = value == 4}));
    EXPECT_EQ(result.timing.has_value(), value == 4);
    EXPECT_EQ(execution.output<float>(0)[2], 2 * value);
  }
}

TEST_F(SdkTest, AnExecutionNamesAWrongIndexOrTypeAndCarriesOn) {
  Start();
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Doubler()));
  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(model));
  EXPECT_TRUE(execution.input<float>(1).empty());
  EXPECT_TRUE(IsRefused(execution.Run(), "input 1 was asked for, but the model has 1 input"));
  EXPECT_TRUE(execution.output<std::byte>(SIZE_MAX).empty());
  EXPECT_TRUE(IsRefused(execution.Start(), "but the model has 1 output"));
  EXPECT_TRUE(execution.input<int32_t>(0).empty());
  EXPECT_TRUE(IsRefused(execution.Run(), "input 0 was asked for as int32_t"));
  EXPECT_TRUE(execution.output<uint8_t>(0).empty());
  EXPECT_TRUE(IsRefused(execution.Run(), "TENSOR_FLOAT32, which is stored as float"));

  EXPECT_EQ(execution.input<std::byte>(0).size(), 2 * sizeof(float));
  std::ranges::fill(execution.input<float>(0), 3);
  ASSERT_TRUE(execution.Run().ok());
  EXPECT_THAT(execution.output<float>(0)[1], 6);
}

TEST_F(SdkTest, AnExecutionGivesFloat16AsItsBits) {
  Start();
  const OperandInfo halves = {.type = OperandType::kTensorFloat16, .dimensions = {1}};
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Doubler(halves)));
  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(model));
  execution.input<uint16_t>(0)[0] = 0x3c00;  // 1.
  ASSERT_TRUE(execution.Run().ok());
  EXPECT_EQ(execution.output<uint16_t>(0)[0], 0x4000);  // 2.
}

TEST_F(SdkTest, ARunCanBeAsynchronousAndCancelled) {
  Start();
  const Client client = Connect();
  EXPECT_EQ(client.Compile(Doubler())->RunAsync(Floats({1, 2})).Wait()->at(0).bytes,
            Floats({2, 4})[0].bytes);
  std::stop_source stop;
  auto endless = client.Compile(vts::EndlessLoop())
                     ->RunAsync(Floats({1}), {.loop_timeout = kMaxLoopTimeout,
                                              .cancellation = stop.get_token()});
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  ASSERT_FALSE(endless.fence()->Poll());
  stop.request_stop();
  EXPECT_TRUE(absl::IsCancelled(endless.Wait().status()));
}

// The same chain of two models through a driver buffer, whatever the daemon offers.
class ChainTest : public DaemonTest, public testing::WithParamInterface<const char*> {};

TEST_P(ChainTest, WaitsForItsFenceAndStaysOnTheDevice) {
  const std::string setting = GetParam();
  if (setting == "discrete") {
    StartWithTestBackends();
  } else if (setting == "tcp") {
    address = "127.0.0.1:0";
    Start({"--allow-plain-tcp"});
    address = Text("127.0.0.1:", std::stoi(daemon->AwaitLine("127.0.0.1:")));
  } else {
    Start(setting == "old"
              ? std::vector<std::string>{"--disable=bursts,fences,reusable,cache,pool-streams"}
              : std::vector<std::string>());
  }
  const Client client = Connect();
  ASSERT_OK_AND_ASSIGN(const auto first, client.Compile(Doubler()));
  ASSERT_OK_AND_ASSIGN(const auto second, client.Compile(Doubler()));
  for (int run = 0; run < 3; ++run) ASSERT_TRUE(Doubles(first));
  const std::vector<BufferUse> uses = {{first, Direction::kOutput}, {second, Direction::kInput}};
  ASSERT_OK_AND_ASSIGN(const auto between, AllocateBuffer(uses));

  const auto input = vts::PoolOf({0, 0});
  std::vector<float> output(2);  // Ordinary memory, so this process copies it before the signal.
  const auto start = [&](const std::shared_ptr<Fence>& gate) {
    const auto head = first.Start(std::vector{InputBuffer::In(input)},
                                  std::vector{OutputBuffer::In(between)}, {{gate}});
    const OutputBuffer target = {std::as_writable_bytes(std::span(output))};
    return second
        .Start(std::vector{InputBuffer::In(between)}, {&target, 1}, {{head.value()}},
               {.measure_timing = true})
        .value();
  };
  const auto gate = std::make_shared<Fence>();
  const auto chain = start(gate);
  EXPECT_FALSE(chain->Poll());
  std::copy_n(vts::PoolOf({3, 4})->data(), input->size(), input->data());
  gate->Signal(absl::OkStatus());
  ASSERT_OK(chain->Wait());
  EXPECT_THAT(output, ElementsAre(12, 16));
  EXPECT_TRUE(chain->GetInfo().value().has_value());
  EXPECT_THAT(*between->GetShape(), ElementsAre(2));

  const auto spoilt = std::make_shared<Fence>();
  const auto failing = start(spoilt);
  spoilt->Signal(GeneralFailure("no frame"));
  EXPECT_FALSE(failing->Wait().ok());
  EXPECT_TRUE(Fails(between->GetShape(), absl::StatusCode::kInternal, "not initialized"));
}
INSTANTIATE_TEST_SUITE_P(Daemons, ChainTest, testing::Values("cpu", "discrete", "tcp", "old"));

TEST_F(SdkTest, ExtensionsAndHintsReachTheBackend) {
  StartWithTestBackends();
  ASSERT_OK(
      ExtensionCodeFor("com.example.first", 0));  // So the client's prefix is not the backend's.
  const Client client = Connect();
  const DeviceInfo info = client.FindDevice("extended")->device->info();
  const ValidatedModel source = PixelModel(info, ExtendedBackend::kBrighten, {0});
  EXPECT_TRUE(Fails(client.Compile(source, {.devices = {"discrete"}}),
                    absl::StatusCode::kUnimplemented,
                    "an extension that this device does not have"));
  const auto brightness = [](int amount) {
    Hints hints;
    const std::vector value = {static_cast<std::byte>(amount)};
    AddHint(hints, ExtendedBackend::kExtension, ExtendedBackend::kBrightness, value).IgnoreError();
    return hints;
  };
  ASSERT_OK_AND_ASSIGN(const auto model,
                       client.Compile(source, {.prepare = {.hints = brightness(10)}}));
  const Array pixels = Array::Of<uint8_t>(model.inputs()[0].WithShape({2}), {0, 1, 2, 3, 4, 5});
  for (const int amount : {100, 0, 50}) {
    ASSERT_OK_AND_ASSIGN(const auto outputs,
                         model.Run({pixels}, {.hints = amount > 0 ? brightness(amount) : Hints()}));
    EXPECT_THAT(outputs[0].info.dimensions, ElementsAre(2));
    EXPECT_EQ(outputs[0].bytes.at(5), static_cast<std::byte>(15 + amount));
  }
}

// From a DMA heap, or else from udmabuf.
UniqueFd NewDmaBuf(uint64_t size) {
  const UniqueFd heap(open("/dev/dma_heap/system", O_RDONLY | O_CLOEXEC));
  dma_heap_allocation_data allocation = {.len = size, .fd_flags = O_RDWR | O_CLOEXEC};
  if (ioctl(heap.get(), DMA_HEAP_IOCTL_ALLOC, &allocation) == 0)
    return UniqueFd(static_cast<int>(allocation.fd));
  const UniqueFd exporter(open("/dev/udmabuf", O_RDWR | O_CLOEXEC));
  const auto backing = Memory::CreateShared(static_cast<int64_t>(size)).value();
  udmabuf_create creation = {static_cast<uint32_t>(backing->fd()), UDMABUF_FLAGS_CLOEXEC, 0, size};
  return UniqueFd(ioctl(exporter.get(), UDMABUF_CREATE, &creation));
}

TEST_F(SdkTest, ADmaBufIsUsedInPlace) {
  UniqueFd frame = NewDmaBuf(sysconf(_SC_PAGESIZE));
  if (!frame.valid())
    GTEST_SKIP() << "this machine has neither a DMA heap nor udmabuf to export one";
  Start();
  ASSERT_OK_AND_ASSIGN(const auto pool,
                       Memory::MapShared(std::move(frame), 0, 8, PROT_READ | PROT_WRITE));
  ASSERT_TRUE(pool->is_dma_buf());
  {
    CpuAccess access;
    ASSERT_OK(access.Add(*pool));
    std::copy_n(vts::PoolOf({3, 4})->data(), pool->size(), pool->data());
  }
  const auto output = vts::PoolOf({0, 0});
  ASSERT_OK(Connect().Compile(Doubler())->RunOn(std::vector{InputBuffer::In(pool)},
                                                std::vector{OutputBuffer::In(output)}));
  EXPECT_THAT(vts::ValuesIn(*output), ElementsAre(6, 8));
}

}  // namespace
}  // namespace nnhal
