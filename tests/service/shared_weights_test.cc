// Clients with the same weights get one copy, which none of them can change, read or free.
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <optional>
#include <thread>

#include "client/model_builder.h"
#include "driver/driver.h"
#include "service/tenancy/weight_digest.h"
#include "tests/driver/float_request.h"
#include "tests/service/lease_holder.h"
#include "tests/support/status_matchers.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::service {
namespace {

using testing::Each;

constexpr int64_t kSize = 512;
constexpr int64_t kBytes = kSize * kSize * 4;

void Fill(const Memory& pool, float weight) {
  std::fill_n(reinterpret_cast<float*>(pool.data()), kSize * kSize, weight);
}

std::shared_ptr<Memory> Open(float weight) {
  auto pool = Memory::CreateShared(kBytes).value();
  Fill(*pool, weight);
  return pool;
}

std::shared_ptr<Memory> Sealed(float weight) {
  auto pool = Open(weight);
  EXPECT_EQ(pool->Seal(), absl::OkStatus());
  return pool;
}

// A product with the square matrix in `pool`, which a backend packs. With 0 rows, both sizes of its
// input are open.
ValidatedModel Dense(const std::shared_ptr<const Memory>& pool, int64_t rows = 1) {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float32Tensor({rows, rows == 0 ? 0 : kSize}));
  const OperandId weights =
      builder.Constant(Float32Tensor({kSize, kSize}), std::vector<float>(kSize * kSize));
  const OperandId bias = builder.Constant(Float32Tensor({kSize}), std::vector<float>(kSize));
  builder.Output(
      builder.Apply(OperationType::kFullyConnected, {x, weights, bias, Activation::kNone}));
  Model model = *builder.Build().value();
  for (Operand& operand : model.main.operands) {
    if (operand.location.length == kBytes) {
      operand.location = {0, 0, kBytes};
    } else if (operand.location.length == kSize * 4) {
      operand.lifetime = OperandLifetime::kConstantCopy;
      operand.location = {0, RoundUp(std::ssize(model.operand_values), 4), kSize * 4};
      model.operand_values.resize(operand.location.offset + kSize * 4);
    }
  }
  model.pools = {pool};
  return ValidateModel(std::move(model)).value();
}

// `cpu` packs the weights, and `reference` reads them as they are.
class SharedWeightsTest : public testing::TestWithParam<const char*> {
 protected:
  void Start(bool across_accounts = false, const char* quota = "memory=1G",
             decltype(driver::Sharing::digest) digest = WeightDigest::WithRandomKey().value()) {
    Policy policy;
    ASSERT_OK(policy.AddQuota("default", quota));
    accounts.emplace(std::move(policy));
    const bool is_cpu = std::string_view(GetParam()) == "cpu";
    device = driver::CreateDevice(
        is_cpu ? cpu::CreateBackend({.threads = 1}) : reference::CreateBackend(),
        reference::CreateBackend(), {std::move(digest), across_accounts});
    handlers.emplace(std::vector{device}, leases, key);
  }

  std::unique_ptr<LeaseHolder> Connect(const char* user = "user:1") {
    return std::make_unique<LeaseHolder>(*handlers, leases, accounts->Identify(user, ""));
  }

  uint64_t Prepare(const LeaseHolder& client, const ValidatedModel& model) {
    return client.Prepare(model, GetParam()).value();
  }

  // The weight of a model that has one row.
  static double WeightOf(const LeaseHolder& client, uint64_t model) {
    const vts::Numbers sums = client.Run(model, vts::Numbers(kSize, 1), kSize).value();
    EXPECT_THAT(sums, Each(sums[0]));
    return sums[0] / kSize;
  }

  // In copies of the weights, rounded down.
  int64_t Charged(const char* user = "user:1") {
    return (*accounts->Identify(user, "").account)[Resource::kMemory].used() / kBytes;
  }
  int64_t Held() const { return device->weight_counts().held_bytes / kBytes; }
  int64_t Packed() const { return device->weight_counts().packed; }

  std::optional<Accounts> accounts;
  LeaseTable leases{kLeaseIdleTimeout};
  CacheKey key{""};
  std::shared_ptr<Device> device;
  std::optional<Handlers> handlers;
};

TEST_P(SharedWeightsTest, ASecondClientPacksNothingAndCostsNothing) {
  Start();
  const auto first = Connect();
  const uint64_t of_first = Prepare(*first, Dense(Sealed(2)));
  const int64_t packed = Packed();
  EXPECT_GT(packed, 0);

  const auto second = Connect();
  const uint64_t of_second = Prepare(*second, Dense(Sealed(2)));
  Prepare(*second, Dense(Open(2), /*rows=*/3));
  EXPECT_EQ(Packed(), packed);
  EXPECT_EQ(Held(), 1);
  EXPECT_EQ(Charged(), 1);
  EXPECT_EQ(WeightOf(*second, of_second), 2);

  const auto largest_of = [](const LeaseHolder& client, uint64_t handle) {
    const auto model = client.lease().Find<const ServedModel>(handle).value();
    return std::ranges::max(model->prepared().held_memory().weights, {},
                            &HeldMemory::Weights::bytes);
  };
  EXPECT_GE(largest_of(*first, of_first).bytes, kBytes);
  EXPECT_EQ(largest_of(*first, of_first).id, largest_of(*second, of_second).id);
}

TEST_P(SharedWeightsTest, ClientsThatLoadAtOncePackOnce) {
  Start();
  Prepare(*Connect(), Dense(Sealed(2)));
  const int64_t alone = Packed();
  const ValidatedModel model = Dense(Sealed(2));
  std::vector<std::unique_ptr<LeaseHolder>> clients(6);
  {
    std::vector<std::jthread> threads;
    for (auto& client : clients) {
      client = Connect();
      threads.emplace_back([&] { EXPECT_EQ(WeightOf(*client, Prepare(*client, model)), 2); });
    }
  }
  EXPECT_EQ(Packed(), 2 * alone);
}

TEST_P(SharedWeightsTest, AccountsShareOnlyIfTheOperatorSaysSoAndEachPays) {
  for (const bool across_accounts : {false, true}) {
    Start(across_accounts);
    auto first = Connect("user:1");
    const auto second = Connect("user:2");
    Prepare(*first, Dense(Sealed(2)));
    const uint64_t model = Prepare(*second, Dense(Sealed(2)));
    EXPECT_EQ(Held(), across_accounts ? 1 : 2);
    EXPECT_EQ(Charged("user:1"), 1);
    EXPECT_EQ(Charged("user:2"), 1);
    first = nullptr;
    EXPECT_EQ(Charged("user:1"), 0);
    EXPECT_EQ(Charged("user:2"), 1);
    EXPECT_EQ(WeightOf(*second, model), 2);
  }
}

TEST_P(SharedWeightsTest, TheQuotaHasToHoldThePoolAndOneCopy) {
  Start(false, "memory=2200K");
  const auto client = Connect();
  Prepare(*client, Dense(Sealed(2)));
  Prepare(*client, Dense(Sealed(2)));
  const int64_t packed = Packed();
  EXPECT_TRUE(Fails(client->Prepare(Dense(Sealed(3)), GetParam()),
                    absl::StatusCode::kResourceExhausted, "the memory quota"));
  EXPECT_EQ(Packed(), packed);
  EXPECT_EQ(Charged(), 1);
}

TEST_P(SharedWeightsTest, OnlyTheLastUserFreesThem) {
  Start();
  auto first = Connect();
  auto second = Connect();
  const uint64_t of_first = Prepare(*first, Dense(Sealed(2)));
  const uint64_t of_second = Prepare(*second, Dense(Sealed(2)));
  v1::ReleaseRequest release;
  for (uint64_t handle = 0; handle < of_second + 100; ++handle) {
    release.set_handle(handle);
    EXPECT_EQ(first->Call(&Handlers::Release, release).ok(), handle == of_first);
  }
  first = nullptr;
  EXPECT_EQ(WeightOf(*second, of_second), 2);
  second = nullptr;
  EXPECT_EQ(device->weight_counts().held_bytes, 0);
  EXPECT_EQ(Charged(), 0);
}

// All that a client can claim is the same here but the bytes: the file, the place in it, the shape,
// the account, and for the second model all weights but the last.
TEST_P(SharedWeightsTest, NoClaimGetsAClientAnothersWeights) {
  Start(/*across_accounts=*/true);
  const auto file = Open(2);
  const ValidatedModel model = Dense(file);
  const auto owner = Connect();
  const uint64_t secret = Prepare(*owner, model);

  const auto other = Connect();
  reinterpret_cast<float*>(file->data())[kSize * kSize - 1] = 3;
  EXPECT_EQ(other->Run(Prepare(*other, model), vts::Numbers(kSize, 1), kSize).value().back(),
            2 * kSize + 1);
  Fill(*file, 0);
  EXPECT_EQ(WeightOf(*other, Prepare(*other, model)), 0);

  EXPECT_FALSE(other->Run(secret, vts::Numbers(kSize, 1), kSize).ok());
  const auto held =
      owner->lease().Find<const ServedModel>(secret).value()->prepared().held_memory();
  for (const HeldMemory::Weights& weights : held.weights) {
    EXPECT_FALSE(other->lease().Find<const Memory>(weights.id).ok());
  }
  EXPECT_EQ(WeightOf(*owner, secret), 2);
}

TEST_P(SharedWeightsTest, RewritingAFileAfterwardsChangesNothing) {
  Start();
  const auto first = Connect();
  const auto second = Connect();
  const auto file = Open(2);
  const uint64_t of_first = Prepare(*first, Dense(file));
  const uint64_t of_second = Prepare(*second, Dense(Sealed(2)));
  Fill(*file, 7);
  EXPECT_EQ(Held(), 1);
  EXPECT_EQ(WeightOf(*first, of_first), 2);
  EXPECT_EQ(WeightOf(*second, of_second), 2);
}

// The first client gets in first, and changes its file between the digest and the packing.
TEST_P(SharedWeightsTest, RewritingAFileDuringPrepareCannotPoisonTheCopy) {
  for (const int seal : {0, F_SEAL_FUTURE_WRITE}) {
    const auto file = Open(2);
    ASSERT_EQ(fcntl(file->fd(), F_ADD_SEALS, seal), 0);
    const auto read_only = Memory::MapShared(UniqueFd(dup(file->fd())), 0, kBytes, PROT_READ);
    const auto digest_then_rewrite =
        [&, digest = WeightDigest::WithRandomKey().value()](std::span<const std::byte> bytes) {
          const auto result = digest(bytes);
          if (bytes.size() == kBytes) Fill(*file, 7);
          return result;
        };
    Start(false, "memory=1G", digest_then_rewrite);

    const auto first = Connect();
    const auto second = Connect();
    Prepare(*first, Dense(read_only.value()));
    EXPECT_EQ(WeightOf(*second, Prepare(*second, Dense(Sealed(2)))), 2);
    EXPECT_EQ(Held(), 1);
  }
}

TEST_P(SharedWeightsTest, AllShapesOfAnOpenModelUseTheCopyOfAFixedOne) {
  Start();
  const auto client = Connect();
  Prepare(*client, Dense(Sealed(2)));
  ASSERT_OK_AND_ASSIGN(const auto open, device->Prepare(Dense(Sealed(2), /*rows=*/0),
                                                        {.tenant = client->lease().tenant()}));
  const int64_t packed = Packed();
  for (int64_t rows = 1; rows <= kMaxCachedShapes + 2; ++rows) {
    const FloatRequest request(*open, std::vector<float>(rows * kSize, 1), {rows, kSize},
                               rows * kSize);
    ASSERT_OK(open->Execute(request.validated, {}));
    EXPECT_THAT(request.Output(), Each(2 * kSize));
  }
  EXPECT_EQ(Packed(), packed);
  EXPECT_EQ(Held(), 1);
}

TEST_P(SharedWeightsTest, APreparedModelHoldsNoPoolEvenIfItsSizesAreOpen) {
  Start();
  for (const int64_t rows : {1, 0}) {
    auto pool = Sealed(2);
    const std::weak_ptr<const Memory> watched = pool;
    ASSERT_OK_AND_ASSIGN(const auto prepared, device->Prepare(Dense(pool, rows), {}));
    pool = nullptr;
    EXPECT_TRUE(watched.expired()) << rows;
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, SharedWeightsTest, testing::Values("cpu", "reference"));

}  // namespace
}  // namespace nnhal::service
