// What the driver keeps for the compilation cache, and what it charges to a client's memory.
#include "driver/driver.h"
#include "tests/driver/discrete_backend.h"
#include "tests/driver/float_request.h"
#include "tests/driver/pixel_model.h"
#include "tests/driver/watched_backend.h"
#include "tests/support/status_matchers.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal {
namespace {

using enum OperationType;

constexpr absl::StatusCode kExhausted = absl::StatusCode::kResourceExhausted;

// x + -[1, 1, ...], of which the NEG is folded.
ValidatedModel MinusOne(int64_t size) {
  ModelBuilder builder;
  const OperandId ones = builder.Constant(Float32Tensor({size}), std::vector<float>(size, 1));
  const OperandId x = builder.Input(Float32Tensor({size}));
  builder.Output(builder.Apply(kAdd, {x, builder.Apply(kNeg, {ones}), Activation::kNone}));
  return builder.Build().value();
}

TEST(SavedWorkTest, ABackendGetsBackWhatItSavedUnlessTheGraphHasChanged) {
  const auto backend = std::make_shared<ExtendedBackend>();
  const auto device = driver::CreateDevice(backend, reference::CreateBackend());
  const ValidatedModel model = PixelModel(device->info(), ExtendedBackend::kBrighten, {4});
  SavedWork work;
  ASSERT_OK(device->Prepare(model, {.saved_work = &work}));
  EXPECT_EQ(backend->restored, 0);
  ASSERT_OK(device->Prepare(model, {.saved_work = &work}));
  EXPECT_EQ(backend->restored, 1);
  work.at("states").at(0) ^= std::byte{1};
  ASSERT_OK(device->Prepare(model, {.saved_work = &work}));
  EXPECT_EQ(backend->restored, 1);
}

// x + a product of 2 x `depth` ones with `depth` ones, which is folded.
ValidatedModel PlusDepth(int64_t depth) {
  ModelBuilder builder;
  const auto ones = [&](Dimensions shape) {
    return builder.Constant(Float32Tensor(shape), std::vector<float>(ElementCount(shape), 1));
  };
  const OperandId sums =
      builder.Apply(kBatchMatmul, {ones({1, depth}), ones({depth, 2}), false, false});
  builder.Output(builder.Apply(kAdd, {builder.Input(Float32Tensor({2})), sums, Activation::kNone}));
  return builder.Build().value();
}

TEST(SavedWorkTest, OnlyConstantsThatAreSlowToFoldAreSaved) {
  for (const int depth : {1, 100}) {
    const auto folder = std::make_shared<WatchedBackend>(reference::CreateBackend());
    const auto device = driver::CreateDevice(std::make_shared<DiscreteBackend>(), folder);
    SavedWork work;
    for (int round = 0; round < 2; ++round) {
      ASSERT_OK_AND_ASSIGN(const auto model,
                           device->Prepare(PlusDepth(depth), {.saved_work = &work}));
      const FloatRequest request(*model, {5, 7}, {}, 2);
      ASSERT_OK(model->Execute(request.validated, {}));
      EXPECT_THAT(request.Output(), testing::ElementsAre(5 + depth, 7 + depth));
    }
    EXPECT_EQ(work.empty(), depth == 1);
    EXPECT_EQ(folder->submissions, depth == 1 ? 2 : 1);
  }
}

TEST(MemoryQuotaTest, RefusesBeforeTheBackendAllocatesAndGetsAllBack) {
  const auto backend = std::make_shared<DiscreteBackend>();
  const auto device = driver::CreateDevice(backend, reference::CreateBackend());
  const PrepareOptions options = {.tenant = {.memory = Quota("the quota", 1 << 20)}};
  EXPECT_TRUE(
      Fails(device->Prepare(MinusOne(1 << 20), options), kExhausted, "the quota is 1048576"));
  EXPECT_EQ(backend->counters.weight_uploads, 0);
  {
    ModelBuilder builder;
    builder.Output(builder.Apply(kNeg, {builder.Input(Float32Tensor({0}))}));
    ASSERT_OK_AND_ASSIGN(const auto model, device->Prepare(*builder.Build(), options));
    const FloatRequest large(*model, std::vector<float>(1 << 20), {1 << 20}, 1 << 20);
    EXPECT_TRUE(Fails(model->Execute(large.validated, {}), kExhausted, "the quota"));
    const auto allocation = ValidateAllocation({{1 << 20}, {model}, {{0, 0}}});
    EXPECT_TRUE(Fails(device->Allocate(*allocation), kExhausted, "the quota"));
    EXPECT_EQ(backend->counters.allocations, 0);

    const FloatRequest small(*model, std::vector<float>(1000), {1000}, 1000);
    ASSERT_OK(model->Execute(small.validated, {}));
    EXPECT_GT(options.tenant.memory.used(), 8000);
  }
  EXPECT_EQ(options.tenant.memory.used(), 0);
}

}  // namespace
}  // namespace nnhal
