// Each quota refuses at once, and takes back what is released.
#include <list>

#include "client/model_builder.h"
#include "proto/burst_ring.h"
#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

using vts::Doubler;

class QuotaTest : public DaemonTest {
 protected:
  void StartWith(const char* limits) { Start({"--quota", Text("user:", getuid()), limits}); }

  // `take` works `count` times, and once more after one result is dropped.
  template <typename Take>
  void ExpectRoomFor(int count, const char* quota, const Take& take) {
    std::list<decltype(take())> taken;
    for (int i = 0; i < count; ++i) ASSERT_OK(taken.emplace_back(take()));
    EXPECT_TRUE(Fails(take(), absl::StatusCode::kResourceExhausted,
                      Text("the ", quota, " quota of \"user:")));
    taken.pop_back();
    WaitUntil([&] { return take().ok(); }, "there is room again");
  }

  static absl::StatusOr<std::unique_ptr<OwnedHandle>> Own(const std::shared_ptr<Connection>& lease,
                                                          const absl::StatusOr<Handle>& handle) {
    NNHAL_RETURN_IF_ERROR(handle.status());
    return std::make_unique<OwnedHandle>(lease, *handle);
  }

  void ExpectRoomForPools(int count, const char* quota) {
    const auto lease = OpenLease();
    const auto pool = *Memory::CreateShared(1 << 20);
    ExpectRoomFor(count, quota,
                  [&] { return Own(lease, lease->HandOver(pool->fd(), 0, pool->size(), 1)); });
  }
};

TEST_F(QuotaTest, Memory) {
  StartWith("memory=3500K");
  ExpectRoomForPools(3, "memory");
  const auto large =
      Connect().Compile(vts::Chain(OperationType::kAdd, 10, Float32Tensor({1'000'000})));
  EXPECT_EQ(ErrorStatusOf(large.status()), ErrorStatus::kResourceExhaustedPersistent);
}

TEST_F(QuotaTest, Pools) {
  StartWith("pools=3");
  ExpectRoomForPools(3, "pools");
}

TEST_F(QuotaTest, DescriptorsIncludeTheTwoConnections) {
  StartWith("descriptors=5");
  ExpectRoomForPools(3, "descriptors");
  for (int i = 0; i < 10; ++i)
    WaitUntil([&] { return Connection::Open(address).ok(); }, "it connects");
}

TEST_F(QuotaTest, ModelsCountOverAllOfAUsersLeases) {
  StartWith("models=3");
  ExpectRoomFor(3, "models", [&] { return Connect().Compile(Doubler()); });
}

TEST_F(QuotaTest, Leases) {
  StartWith("leases=3");
  ExpectRoomFor(3, "leases", [&] { return Connection::Open(address); });
}

TEST_F(QuotaTest, QueuedWork) {
  StartWith("queued-work=3");
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Doubler()));
  ExpectRoomFor(3, "queued-work", [&]() -> absl::StatusOr<std::shared_ptr<Fence>> {
    auto gate = std::make_shared<Fence>();
    NNHAL_RETURN_IF_ERROR(Execution::Create(model)->Start({{gate}}).status());
    return gate;
  });
}

TEST_F(QuotaTest, Prepares) {
  StartWith("prepares=0");
  EXPECT_TRUE(
      Fails(Connect().Compile(Doubler()), absl::StatusCode::kResourceExhausted, "prepares quota"));
  StartWith("prepares=1");
  for (int i = 0; i < 3; ++i) ASSERT_OK(Connect().Compile(Doubler()));
}

TEST_F(QuotaTest, WithNoThreadForABurstRunsGoByGrpc) {
  StartWith("threads=2");
  const auto lease = OpenLease();
  ASSERT_OK_AND_ASSIGN(const Handle model, lease->PrepareModel("cpu", *Doubler(), {}));
  const auto open = [&] {
    return lease->CreateBurst(model, *Memory::CreateShared(proto::BurstRing::kLeastBytes));
  };
  ExpectRoomFor(2, "threads", open);
  const auto taken = std::pair(open(), open());
  ASSERT_OK_AND_ASSIGN(const auto compiled, Connect().Compile(Doubler()));
  for (int run = 0; run < 5; ++run) ASSERT_TRUE(Doubles(compiled));
}

TEST_F(QuotaTest, PastItsRateAClientCanStillReleaseAndIsServedAgainLater) {
  const std::string guests = address + "-guests";
  Start({"--listen", guests, "--quota", "socket:" + guests, "calls=10"});
  ASSERT_OK_AND_ASSIGN(const auto guest, Connection::Open(guests));
  const auto pool = *Memory::CreateShared(100);
  const auto hand_over = [&] { return guest->HandOver(pool->fd(), 0, pool->size(), 1); };
  const auto prepare = [&] { return guest->PrepareModel("cpu", *Doubler(), {}); };
  ASSERT_OK_AND_ASSIGN(const Handle held, hand_over());

  const auto is_refused = [](const absl::StatusOr<Handle>& outcome) {
    return ErrorStatusOf(outcome.status()) == ErrorStatus::kResourceExhaustedTransient &&
           Fails(outcome, absl::StatusCode::kResourceExhausted, "is 10 a second");
  };
  WaitUntil([&] { return is_refused(prepare()); }, "a call is refused");
  WaitUntil([&] { return is_refused(hand_over()); }, "a descriptor is refused");
  ASSERT_OK(guest->Release(held));
  ASSERT_OK(Connect().Compile(Doubler()));
  WaitUntil([&] { return prepare().ok(); }, "it is served again");
}

TEST_F(QuotaTest, OneSocketsClientsCannotExhaustAnothers) {
  const std::string guests = address + "-guests";
  Start({"--listen", guests, "--quota", "socket:" + guests, "models=1"});
  ASSERT_OK_AND_ASSIGN(const Client guest, Client::Connect({.targets = {guests}}));
  ASSERT_OK_AND_ASSIGN(const auto only, guest.Compile(Doubler()));
  EXPECT_TRUE(
      Fails(guest.Compile(Doubler()), absl::StatusCode::kResourceExhausted, "socket:unix:"));
  ASSERT_OK(Connect().Compile(Doubler()));
}

TEST_F(QuotaTest, AHigherRankedSocketKeepsTheDeviceFromALowerOne) {
  const std::string urgent = address + "-urgent";
  Start({"--listen", urgent, "--rank", "socket:" + urgent, "1"});
  // A run of several slices, whose first output shows that it has begun and whose second that it
  // has ended.
  ModelBuilder builder;
  OperandId x = builder.Input(Float32Tensor({2'000'000}));
  const OperandId one = builder.Constant<float>(Float32Tensor({1}), {1});
  for (int i = 1; i <= 300; ++i) {
    x = builder.Apply(OperationType::kAdd, {x, one, Activation::kNone});
    if (i == 1 || i == 300) builder.Output(x);
  }
  ASSERT_OK_AND_ASSIGN(const auto slow,
                       Client::Connect({.targets = {urgent}})->Compile(*builder.Build()));
  ASSERT_OK_AND_ASSIGN(const auto quick, Connect().Compile(Doubler()));
  ASSERT_OK_AND_ASSIGN(const Execution execution, Execution::Create(slow));
  ASSERT_OK_AND_ASSIGN(const auto run, execution.Start());
  WaitUntil([&] { return execution.output<float>(0)[0] == 1; }, "it has begun");
  ASSERT_TRUE(Doubles(quick));
  EXPECT_EQ(execution.output<float>(1).back(), 300);
  ASSERT_OK(run->Wait());
}

}  // namespace
}  // namespace nnhal
