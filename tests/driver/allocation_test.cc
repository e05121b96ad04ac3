#include <atomic>
#include <cstdlib>
#include <new>

#include "client/model_builder.h"
#include "driver/driver.h"
#include "hal/operations/window.h"
#include "tests/driver/float_request.h"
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

}  // namespace
}  // namespace nnhal
