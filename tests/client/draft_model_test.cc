// Which pools the constants of an imported model end up in.
#include "client/draft_model.h"

#include "client/sealed_pool.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

// Joins its input with each of `constants`.
DraftSubgraph Joining(const std::vector<std::span<const std::byte>>& constants) {
  static constexpr std::byte kAxis[4] = {};
  DraftSubgraph draft = {{.operations = {{OperationType::kConcatenation}}, .inputs = {0}}};
  const auto add = [&](const OperandInfo& info, OperandLifetime lifetime,
                       std::span<const std::byte> bytes = {}) {
    draft.graph.operands.push_back({info, lifetime});
    draft.contents.push_back({bytes});
    return static_cast<int32_t>(draft.contents.size() - 1);
  };
  Operation& join = draft.graph.operations[0];
  join.inputs.push_back(add(Float32Tensor({1}), OperandLifetime::kSubgraphInput));
  for (const std::span<const std::byte> bytes : constants) {
    join.inputs.push_back(
        add(Float32Tensor({std::ssize(bytes) / 4}), OperandLifetime::kConstantPool, bytes));
  }
  join.inputs.push_back(add({OperandType::kInt32}, OperandLifetime::kConstantCopy, kAxis));
  draft.graph.outputs = join.outputs = {add(Float32Tensor({0}), OperandLifetime::kSubgraphOutput)};
  return draft;
}

TEST(AssembleModelTest, SendsTheFileUnlessMuchOfItIsUnusedOrWouldGoTwice) {
  const std::vector<std::byte> made(12 * kMebibyte, std::byte{1});
  ASSERT_OK_AND_ASSIGN(const auto file, CopyToSealedPool(made));
  const struct {
    int64_t in_file;  // In MiB, as are the others.
    int64_t elsewhere;
    std::vector<int64_t> pools;
  } cases[] = {{11, 1, {12, 1}}, {11, 6, {12, 6}}, {7, 1, {12, 1}}, {7, 5, {12}}, {5, 1, {6}}};
  for (const auto& [in_file, elsewhere, expected] : cases) {
    const DraftSubgraph draft = Joining({{file->data(), file->data() + in_file * kMebibyte},
                                         std::span(made).first(elsewhere * kMebibyte)});
    ASSERT_OK_AND_ASSIGN(const ValidatedModel model, AssembleModel(draft, false, file));
    std::vector<int64_t> sizes;
    for (const auto& pool : model->pools) {
      sizes.push_back(pool->size() / kMebibyte);
      EXPECT_TRUE(pool->is_sealed() && pool->data()[pool->size() - 1] == made.back());
    }
    EXPECT_EQ(sizes, expected);
  }
}

}  // namespace
}  // namespace nnhal
