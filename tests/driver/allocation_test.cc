#include <atomic>
#include <cstdlib>
#include <new>

#include "client/model_builder.h"
#include "driver/driver.h"
#include "hal/operations/general/window.h"
#include "tests/driver/float_request.h"
#include "tests/driver/loops/terms.h"
#include "tests/driver/loops/watched_device.h"
#include "tests/support/status_matchers.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size);
}
void* operator new(size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }

namespace nnhal {
namespace {

TEST(AllocationTest, ARepeatedRunOfAStaticModelAllocatesNothing) {
  ModelBuilder builder;
  const auto filled = [&](const Dimensions& shape) {
    return builder.Constant(Float32Tensor(shape), std::vector<float>(ElementCount(shape), 0.5));
  };
  OperandId x = builder.Input(Float32Tensor({1, 32, 32, 8}));
  x = builder.Apply(OperationType::kConv2d, {x, filled({16, 3, 3, 8}), filled({16}),
                                             PaddingScheme::kSame, 1, 1, Activation::kRelu});
  x = builder.Apply(OperationType::kSin, {x});  // A reference kernel.
  x = builder.Apply(OperationType::kMean, {x, builder.Ints({1, 2}), 0});
  builder.Output(builder.Apply(OperationType::kSoftmax, {x, 1.0F}));
  ASSERT_OK_AND_ASSIGN(const ValidatedModel source, builder.Build());
  const auto device =
      driver::CreateDevice(cpu::CreateBackend({.threads = 2}), reference::CreateBackend());
  ASSERT_OK_AND_ASSIGN(const auto model, device->Prepare(source, {}));
  const FloatRequest request(*model, std::vector<float>(size_t{32} * 32 * 8, 1), {}, 16);

  const int64_t before_first = allocations;
  ASSERT_OK(model->Execute(request.validated, {}));
  const int64_t before_second = allocations;
  const bool succeeded = model->Execute(request.validated, {}).ok();
  EXPECT_EQ(allocations - before_second, 0);
  EXPECT_GT(before_second, before_first);  // So the counter does count.
  EXPECT_TRUE(succeeded);
  EXPECT_THAT(request.Output(), testing::Each(testing::FloatNear(1.0 / 16, 1e-6)));
}

TEST(AllocationTest, NorDoesOneOfACompiledLoop) {
  using terms::Terms;
  const ValidatedModel source = terms::MakeModel({Float32Tensor({20, 2})}, [](const Terms& in) {
    return terms::While(
        {0, terms::Filled({1, 2}, 0), in[0], in[0]}, [](const Terms& v) { return v[0] < 20; },
        [](const Terms& v) -> Terms {
          const terms::Term sum = v[1] + GatherRow(-v[3], v[0]);
          return {v[0] + 1, sum, UpdateRow(v[2], v[0], sum)};
        });
  });
  const auto model = WatchedDevice(cpu::CreateBackend({.threads = 1})).Prepare(source);
  const NumbersRequest request(*model, {Numbers(40, 1)});
  ASSERT_OK(model->Execute(request.validated(), {}));
  const int64_t before = allocations;
  const auto result = model->Execute(request.validated(), {});
  EXPECT_EQ(allocations - before, 0);
  EXPECT_THAT(request.Outputs(result.value())[1], testing::Each(-20));
}

}  // namespace
}  // namespace nnhal
