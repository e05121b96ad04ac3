// No client can harm another, or the daemon.
#include <absl/base/config.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <iostream>
#include <random>
#include <thread>

#include "proto/burst_ring.h"
#include "tests/client/daemon/process.h"
#include "tests/driver/pixel_model.h"
#include "tests/vts/protocol/served_model.h"

namespace nnhal {
namespace {

using testing::Each;
using vts::BufferToken;
using vts::Doubler;
using vts::PoolOf;
using vts::RequestOn;

using IsolationTest = DaemonTest;

// AddressSanitizer holds freed memory back.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr bool kMemoryIsReused = false;
#else
constexpr bool kMemoryIsReused = true;
#endif

const Allocation kFirstInput = {.input_roles = {{0, 0}}};

TEST_F(IsolationTest, AClientCannotUseFreeOrReadAnothersHandles) {
  Start();
  const auto victim = OpenLease();
  const auto output = PoolOf({0, 0});
  ASSERT_OK_AND_ASSIGN(const Handle model, victim->PrepareModel("cpu", *Doubler(), {}));
  ASSERT_OK_AND_ASSIGN(const Handle buffer,
                       victim->AllocateBuffer("cpu", kFirstInput, std::vector{model}));
  ASSERT_OK(victim->CopyToBuffer(buffer, *PoolOf({3, 4}), {}));
  const Request secret = RequestOn({BufferToken(buffer)}, {output});
  ASSERT_OK_AND_ASSIGN(const Handle execution, victim->CreateExecution(model, secret, {}));
  ASSERT_OK_AND_ASSIGN(const Handle fence, victim->ExecuteFenced(model, secret, {}, {}, {}));
  ASSERT_OK(victim->WaitFence(fence, /*block=*/true));

  const auto thief = OpenLease();
  ASSERT_OK_AND_ASSIGN(const Handle own, thief->PrepareModel("cpu", *Doubler(), {}));
  const auto loot = PoolOf({0, 0});
  const Request request = RequestOn({PoolOf({0, 0})}, {loot});
  for (Handle handle = 1; handle <= fence; ++handle) {
    for (const absl::Status& status :
         {thief->Execute(handle, request, {}).status(),
          thief->Execute({own, handle}, request, {}).status(),
          thief->Execute(own, RequestOn({BufferToken(handle)}, {loot}), {}).status(),
          thief->ExecuteFenced(own, request, {}, std::vector{handle}, {}).status(),
          thief->CreateBurst(handle, *Memory::CreateShared(proto::BurstRing::kLeastBytes)).status(),
          thief->AllocateBuffer("cpu", kFirstInput, std::vector{handle}).status(),
          thief->CopyFromBuffer(handle, *loot), thief->CopyToBuffer(handle, *loot, {}),
          thief->ExportFence(handle).status(), thief->GetExecutionInfo(handle).status(),
          thief->Release(handle)}) {
      ASSERT_TRUE(IsRefused(status, "this lease has no"));
    }
  }
  EXPECT_THAT(vts::ValuesIn(*loot), Each(0));
  ASSERT_OK(victim->Execute({model, execution}, secret, {}));
  EXPECT_THAT(vts::ValuesIn(*output), testing::ElementsAre(6, 8));
}

TEST_F(IsolationTest, AnArenaHoldsNoLeftoversOfAnotherClient) {
  StartWithTestBackends();
  // Small arenas come from the heap, and large ones from mappings.
  for (const int64_t pixels : {100, 200'000}) {
    for (const uint8_t secret : {1, 2, 3}) {
      const Client client = Connect();
      const DeviceInfo info = client.FindDevice("extended")->device->info();
      ASSERT_OK_AND_ASSIGN(
          const auto model,
          client.Compile(PixelModel(info, ExtendedBackend::kSwapWithScratch, {pixels})));
      const Array input = Array::Of(model.inputs()[0], std::vector(3 * pixels, secret));
      EXPECT_TRUE(model.Run({input}).value()[0].bytes == std::vector<std::byte>(3 * pixels));
      EXPECT_TRUE(model.Run({input}).value()[0].bytes == input.bytes);  // So leftovers would show.
    }
  }
}

TEST_F(IsolationTest, ARunKeepsWhatIsReleasedUnderIt) {
  Start();
  const auto lease = OpenLease();
  const OperandInfo info = Float32Tensor({200'000});
  const auto output = PoolOf(vts::Numbers(200'000));
  for (const bool is_held_back : {true, false}) {
    Fence gate;
    if (!is_held_back) gate.Signal(absl::OkStatus());
    ASSERT_OK_AND_ASSIGN(const Handle wait, lease->HandOverFence(gate.Export()->get()));
    ASSERT_OK_AND_ASSIGN(
        const Handle model,
        lease->PrepareModel("reference", *vts::Chain(OperationType::kAdd, 20, info), {}));
    // The pools, as the daemon knows them, go with the request.
    auto view =
        Memory::MapShared(UniqueFd(dup(output->fd())), 0, output->size(), PROT_READ | PROT_WRITE);
    ASSERT_OK_AND_ASSIGN(
        const Handle run,
        lease->ExecuteFenced(
            model, RequestOn({PoolOf(vts::Numbers(200'000, is_held_back))}, {*std::move(view)}), {},
            std::vector{wait}, {}));
    ASSERT_OK(lease->Release(model));
    ASSERT_OK(lease->Release(wait));
    gate.Signal(absl::OkStatus());
    ASSERT_OK(*lease->WaitFence(run, /*block=*/true).value());
    EXPECT_TRUE(vts::ValuesIn(*output) == vts::Numbers(200'000, 20 + is_held_back));
  }
}

// Runs 300 times while `meddle` is called again and again.
void RunWhileMeddling(const std::function<absl::Status()>& run,
                      const std::function<void()>& meddle) {
  const std::jthread meddler([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) meddle();
  });
  for (int i = 0; i < 300; ++i) {
    const absl::Status status = run();
    ASSERT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
  }
}

TEST_F(IsolationTest, TruncatingOrScribblingOnAPoolCannotCrashTheDaemon) {
  Start();
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(vts::TimesTen(10'000)));
  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(model));
  const auto run = [&] { return execution.Run().status(); };
  const Memory& pool = *execution.outputs()[0].memory;
  RunWhileMeddling(run, [&] {
    EXPECT_NE(ftruncate(pool.fd(), 0), 0);
    EXPECT_EQ(fallocate(pool.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, pool.size()), 0);
  });
  std::minstd_rand random;
  RunWhileMeddling(run, [&] {
    volatile int32_t& index = execution.input<int32_t>(0)[random() % 10'000];
    index = static_cast<int32_t>(random() * 2);
    index = 1;
  });
  ASSERT_OK(execution.Run());

  const UniqueFd file(open((folder / "plain").c_str(), O_RDWR | O_CREAT, 0600));
  ASSERT_EQ(ftruncate(file.get(), 4096), 0);
  EXPECT_TRUE(IsRefused(OpenLease()->HandOver(file.get(), 0, 4096, PROT_READ), "sealed"));
}

TEST_F(IsolationTest, ScribblingOnTheRingCannotCrashTheDaemon) {
  Start();
  const auto lease = OpenLease();
  ASSERT_OK_AND_ASSIGN(const Handle model, lease->PrepareModel("cpu", *Doubler(), {}));
  ASSERT_OK_AND_ASSIGN(const auto bystander, Connect().Compile(Doubler()));
  const Request request = RequestOn({PoolOf({1, 2})}, {PoolOf({0, 0})});
  std::minstd_rand random;
  for (int round = 0; round < 20; ++round) {
    const auto ring = *Memory::CreateShared(proto::BurstRing::kLeastBytes);
    ASSERT_OK_AND_ASSIGN(const auto burst, lease->CreateBurst(model, ring));
    ASSERT_OK(burst->Execute(request, std::vector<int64_t>{0, 1}, {}, /*repeats=*/false));
    // The request that is there now is damaged a byte at a time, all but the flag that would close
    // the ring. A changed sequence makes the daemon read it again.
    constexpr size_t kClosedFlag = 18;
    constexpr size_t kUsedBytes = 80;
    const std::vector<std::byte> sound(ring->data(), ring->data() + kUsedBytes);
    auto* const bytes = reinterpret_cast<volatile uint8_t*>(ring->data());
    const std::jthread scribbler([&](const std::stop_token& stop) {
      for (uint32_t i = 0; !stop.stop_requested(); ++i) {
        const size_t at = random() % kUsedBytes;
        if (at != kClosedFlag) bytes[at] = i % 4 == 0 ? random() : static_cast<uint8_t>(sound[at]);
        bytes[0] = i;
        bytes[ring->size() / 2 + random() % kUsedBytes] = random();
        if (i % 64 == 0) syscall(SYS_futex, ring->data(), FUTEX_WAKE, 1, nullptr, nullptr, 0);
      }
    });
    for (const Deadline end = DeadlineAfter(std::chrono::milliseconds(50)); !HasPassed(end);) {
      ASSERT_TRUE(Doubles(bystander));
    }
  }
}

TEST_F(IsolationTest, EverythingIsBackAtItsBaselineAfterManyCyclesAndKilledClients) {
  Start();
  const ValidatedModel source = vts::Chain(OperationType::kAdd, 2, Float32Tensor({100}));
  const auto churn = [&](int cycles, int clients) {
    const Client client = Connect();
    for (int cycle = 0; cycle < cycles; ++cycle) {
      ASSERT_OK_AND_ASSIGN(const auto model, client.Compile(source));
      ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(model));
      ASSERT_OK(execution.Run());
      // A second run opens a burst.
      ASSERT_OK(cycle % 4 == 1   ? execution.Run().status()
                : cycle % 4 == 2 ? execution.Start().value()->Wait()
                : cycle % 4 == 3 ? AllocateBuffer(std::vector<BufferUse>{{model}}).status()
                                 : absl::OkStatus());
    }
    for (int i = 0; i < clients; ++i) {
      const Process busy({"tests/busy_client", address}, folder / "client");
      if (i % 4 != 0) busy.AwaitLine("busy");
      std::this_thread::sleep_for(std::chrono::milliseconds(i % 20));
    }
  };
  const Footprint fresh = Footprint::Of(daemon->pid());
  // gRPC keeps up to two polling threads, and the watcher's and its own come with the first call.
  const auto settle = [&] {
    Footprint now;
    WaitUntil(
        [&] {
          now = Footprint::Of(daemon->pid());
          return now.shared_mappings == 0 && now.descriptors <= fresh.descriptors &&
                 now.threads <= fresh.threads + 2;
        },
        "the daemon has let go of everything");
    return now;
  };
  churn(100, 4);  // The C library keeps stacks and heaps for threads to come.
  const Footprint baseline = settle();
  churn(10'000, 100);
  const Footprint after = settle();
  if (kMemoryIsReused) {
    EXPECT_LE(after.mappings, baseline.mappings + 20);
    EXPECT_LE(after.resident_kib, baseline.resident_kib + 2048);
  }
  for (const Footprint& at : {fresh, baseline, after}) {
    std::cout << "descriptors " << at.descriptors << ", mappings " << at.mappings << ", threads "
              << at.threads << ", resident " << at.resident_kib << " KiB\n";
  }
}

}  // namespace
}  // namespace nnhal
