#include "driver/runtime/stored_buffer.h"

#include "client/model_builder.h"
#include "driver/driver.h"
#include "tests/support/status_matchers.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::driver {
namespace {

TEST(StoredBufferTest, ARunThatEndsAfterAResetDoesNotUndoIt) {
  ModelBuilder builder;
  builder.Output(builder.Apply(OperationType::kNeg, {builder.Input(Float32Tensor({0}))}));
  const auto device = CreateDevice(reference::CreateBackend(), reference::CreateBackend());
  const Allocation allocation = {.models = {device->Prepare(builder.Build().value(), {}).value()},
                                 .input_roles = {{0, 0, 1}},
                                 .output_roles = {{0, 0, 1}},
                                 .is_state = true};
  const auto state = std::static_pointer_cast<StoredBuffer>(
      device->Allocate(ValidateAllocation(allocation).value()).value());
  ASSERT_OK(state->Clear({4}));

  StoredBuffer::Writing run(*state, /*is_fed_back=*/true);
  ASSERT_OK(run.Place(32));
  ASSERT_OK(state->Clear({2}));
  std::move(run).Commit({8});
  EXPECT_EQ(state->GetShape().value(), Dimensions{2});
}

}  // namespace
}  // namespace nnhal::driver
