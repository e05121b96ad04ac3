#include "driver/weights/digester.h"

#include <atomic>
#include <string_view>

#include "client/model_builder.h"
#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

TEST(DigesterTest, TwoThreadsReadEachUsedByteOnceAndAgreeWithOne) {
  constexpr int64_t kCount = 1'000'000;
  std::vector<float> values(kCount);
  ModelBuilder builder;
  builder.Constant(Float32Tensor({kCount}), std::vector<float>(kCount, 1));  // Nothing reads it.
  const OperandId used = builder.Constant(Float32Tensor({kCount}), values);
  OperandId sum = builder.Input(Float32Tensor({kCount}));
  for (int i = 0; i < 2; ++i) {
    sum = builder.Apply(OperationType::kAdd, {sum, used, Activation::kNone});
  }
  builder.Output(sum);
  ASSERT_OK_AND_ASSIGN(const ValidatedModel model, builder.Build());

  std::atomic<int64_t> read = 0;
  const Sharing sharing = {[&](std::span<const std::byte> bytes) {
    read += std::ssize(bytes);
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return Digest{std::hash<std::string_view>()(text), 0};
  }};
  Digester digester(sharing);
  digester.StartAhead(*model);
  const Operand& operand = model->main.operands[model->main.operations[0].inputs[1]];
  ASSERT_OK_AND_ASSIGN(const Digest digest,
                       digester.Of({ConstantData(*model, operand), 4 * kCount}));
  digester.StopAhead();
  EXPECT_EQ(read, 4 * kCount + 4 * sizeof(Digest));

  EXPECT_EQ(digester.Of(std::as_bytes(std::span(values))).value(), digest);
  for (const int64_t place : {int64_t{0}, kCount / 2, kCount - 1}) {
    values[place] = 1;
    EXPECT_NE(digester.Of(std::as_bytes(std::span(values))).value(), digest);
    values[place] = 0;
  }
}

}  // namespace
}  // namespace nnhal::driver
