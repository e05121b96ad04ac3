#include "driver/analysis/constant_folder.h"

#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"
#include "tests/support/status_matchers.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::driver {
namespace {

constexpr int64_t kLength = 1 << 16;

// TOP_K of all of a constant row, whose kernel takes 32 bytes for each element.
Graph SortingGraph() {
  const auto values = std::make_shared<std::vector<float>>(kLength);
  (*values)[5] = 2;
  const TensorType row = {ElementType::kFloat32, {kLength}};
  return {.tensors = {{row, {values, reinterpret_cast<const std::byte*>(values->data())}},
                      {row},
                      {{ElementType::kInt32, {kLength}}}},
          .nodes = {{.op = Op::kTopK, .inputs = {0}, .outputs = {1, 2}}},
          .outputs = {1, 2}};
}

class ConstantFolderTest : public testing::Test {
 protected:
  const std::shared_ptr<Backend> backend = reference::CreateBackend();
  const Graph graph = SortingGraph();
};

TEST_F(ConstantFolderTest, KeepsTheChargeForItsResultsAlone) {
  const Quota memory("the quota", 64 * kLength);
  const std::optional<ConstantFolder::Values> values =
      ConstantFolder(*backend, memory).Fold(graph, nullptr);
  ASSERT_TRUE(values.has_value());
  EXPECT_EQ(LoadAs<float>((*values)[0].get(), 0), 2);
  EXPECT_EQ(LoadAs<int32_t>((*values)[1].get(), 0), 5);
  EXPECT_EQ(memory.used(), 8 * kLength);
}

TEST_F(ConstantFolderTest, ChargesForTheKernelsTemporaries) {
  const Quota memory("the quota", 16 * kLength);
  EXPECT_TRUE(Fails(ConstantFolder(*backend, memory).FoldAtAnyCost(graph),
                    absl::StatusCode::kResourceExhausted, "TOP_K"));
  EXPECT_EQ(memory.used(), 0);
}

TEST_F(ConstantFolderTest, IsAbandonedWithItsLoad) {
  const Quota memory("the quota", 64 * kLength);
  int polls = 0;
  const auto poll = [&] {
    return ++polls < 10 ? absl::OkStatus() : absl::DeadlineExceededError("too late");
  };
  const absl::Status status = Supervise(poll, [&] {
    ConstantFolder(*backend, memory).Fold(graph, nullptr);
    return absl::OkStatus();
  });
  EXPECT_TRUE(Fails(status, absl::StatusCode::kDeadlineExceeded, "too late"));
  EXPECT_LT(polls, 20);  // To its end, it would poll thousands of times.
  EXPECT_EQ(memory.used(), 0);
}

}  // namespace
}  // namespace nnhal::driver
