// Whole models with compressed weights, from the analysis to the cpu backend's kernels.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "hal/operations/built_in_types.h"
#include "tests/driver/loops/terms.h"
#include "tests/driver/loops/watched_device.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::terms {
namespace {

using built_in::General;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::Not;
using enum OperandType;
using enum OperationType;

// The floats behind a constant with a scale for each row, or for each block of one.
Term Weights(int64_t rows, int64_t depth, OperandType type = kTensorInt8, int32_t block_size = 0) {
  ChannelQuantization channels = {.axis = block_size > 0 ? 1 : 0, .block_size = block_size};
  for (int64_t i = 0; i < rows * (block_size > 0 ? depth / block_size : 1); ++i) {
    channels.scales.push_back(static_cast<float>(1 + i % 5) / 1024);
  }
  const OperandInfo info = {type, {rows, depth}, 0, 0, channels};
  std::vector<uint8_t> bytes(info.byte_size());
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(i * 37 + i / 251);
  return Apply(General(kDequantize), {Builder().Constant(info, std::move(bytes))});
}

Term Dense(Term x, Term weights) {
  return Apply(General(kBatchMatmul), {x, weights, false, /*transpose_b=*/true});
}

Numbers Wave(int64_t count) {
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = std::sin(static_cast<double>(i));
  return numbers;
}

class CompressedWeightsTest : public testing::Test {
 protected:
  void ExpectAsReference(const ValidatedModel& model, const std::vector<Numbers>& inputs) const {
    const auto expected = RunOn(*reference.Prepare(model), inputs).value();
    const auto actual = RunOn(*cpu.Prepare(model), inputs).value();
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_THAT(actual[i], testing::Pointwise(testing::DoubleNear(1e-4), expected[i]));
    }
  }

  std::vector<std::string> CommandsOf(const ValidatedModel& model) const {
    const ModelDescription description = cpu.Prepare(model)->Describe().value();
    std::vector<std::string> names;
    names.reserve(description.commands.size());
    for (const CommandDescription& command : description.commands) names.push_back(command.name);
    return names;
  }

  // What the account pays for the model, once it has run.
  int64_t ChargeOf(const ValidatedModel& model, const std::vector<Numbers>& inputs) const {
    PrepareOptions options;
    options.tenant.memory = Quota("the quota", INT64_MAX);
    const std::shared_ptr<PreparedModel> prepared = cpu.Prepare(model, options);
    EXPECT_EQ(RunOn(*prepared, inputs).status(), absl::OkStatus());
    return options.tenant.memory.used();
  }

  const WatchedDevice cpu{cpu::CreateBackend({.threads = 1})};
  const WatchedDevice reference{reference::CreateBackend()};
};

ValidatedModel TiedEmbedding(int64_t tokens, int64_t words, int64_t depth) {
  return MakeModel({Int32Tensor({tokens})}, [&](const Terms& in) -> Terms {
    const Term table = Weights(words, depth);
    const Term transposed = Apply(kTranspose, {table, Builder().Ints({1, 0})});
    return {
        Apply(kBatchMatmul, {Apply(kEmbeddingLookup, {in[0], table}), transposed, false, false})};
  });
}

TEST_F(CompressedWeightsTest, AreNeverDecompressedAndCountAsConstantsInAPlan) {
  const ValidatedModel model = TiedEmbedding(3, 40, 24);
  EXPECT_THAT(CommandsOf(model),
              ElementsAre("EMBEDDING_LOOKUP (compressed)", "BATCH_MATMUL (compressed)"));
  const auto is_constant = [](bool value) { return Field(&OperationSupport::is_constant, value); };
  EXPECT_THAT(
      cpu.device->GetSupportedOperations(model).value(),
      ElementsAre(is_constant(true), is_constant(true), is_constant(false), is_constant(false)));
  ExpectAsReference(model, {{0, 39, 17}});
}

TEST_F(CompressedWeightsTest, ATiedTableIsHeldOnceWhetherOrNotSizesAreOpen) {
  constexpr int64_t kBytes = 1024 * 2048;
  for (const int64_t tokens : {1, 0}) {
    const int64_t charge = ChargeOf(TiedEmbedding(tokens, 1024, 2048), {{5}});
    EXPECT_GE(charge, kBytes) << tokens;
    EXPECT_LT(charge, kBytes * 5 / 4) << tokens;
  }
  ExpectAsReference(TiedEmbedding(0, 40, 24), {{1, 2, 3, 4, 5}});
}

TEST_F(CompressedWeightsTest, ScalesInBlocksTakeTwoBytesEach) {
  constexpr int64_t kCount = 2048 * 2048;
  const ValidatedModel model = MakeModel({Float32Tensor({1, 2048})}, [](const Terms& in) -> Terms {
    return {Dense(in[0], Weights(2048, 2048, kTensorInt4, 32))};
  });
  EXPECT_LT(ChargeOf(model, {Wave(2048)}), kCount / 2 + kCount / 32 * 3);
}

TEST_F(CompressedWeightsTest, AReaderThatNeedsFloatsHasThemFolded) {
  const ValidatedModel model = MakeModel({Float32Tensor({8, 8})}, [](const Terms& in) -> Terms {
    const Term weights = Weights(8, 8);
    const Term first = Dense(in[0], Apply(kTranspose, {weights, Builder().Ints({1, 0})}));
    return {Dense(Apply(kMul, {first, weights, Activation::kNone}), weights)};
  });
  EXPECT_THAT(CommandsOf(model), ElementsAre("BATCH_MATMUL (pointwise)", "MUL (elementwise)",
                                             "BATCH_MATMUL (pointwise)"));
  ExpectAsReference(model, {Wave(64)});
}

TEST_F(CompressedWeightsTest, FloatsThatDoNotFitAreAnError) {
  const ValidatedModel model = MakeModel({Float32Tensor({1, 1024})}, [](const Terms& in) -> Terms {
    return {Apply(kMul, {in[0], Weights(1024, 1024), Activation::kNone})};
  });
  PrepareOptions options;
  options.tenant.memory = Quota("the quota", 3 << 20);
  const absl::Status status = cpu.device->Prepare(model, options).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
  EXPECT_THAT(std::string(status.message()), HasSubstr("(MUL) cannot read input 1 compressed"));
}

TEST_F(CompressedWeightsTest, ALookupOfConstantIndicesIsFolded) {
  const ValidatedModel model = MakeModel({Float32Tensor({2, 8})}, [](const Terms& in) -> Terms {
    const Term rows = Apply(kGather, {Weights(20, 8), 0, Builder().Ints({3, 19})});
    return {Apply(kAdd, {in[0], rows, Activation::kNone})};
  });
  EXPECT_THAT(CommandsOf(model), ElementsAre("ADD (elementwise)"));
  ExpectAsReference(model, {Wave(16)});
}

TEST_F(CompressedWeightsTest, StayCompressedInALoopAndOnBothSidesOfIt) {
  const ValidatedModel model = MakeModel({Float32Tensor({1, 16})}, [](const Terms& in) -> Terms {
    const Term outer = Weights(16, 16);
    const Terms after = While(
        {0, Dense(in[0], outer)}, [](const Terms& v) { return v[0] < 5; },
        [](const Terms& v) -> Terms {
          const Term row = Apply(kGather, {Weights(5, 16, kTensorUint4, 8), 0, v[0]});
          return {v[0] + 1, Apply(kAdd, {Dense(v[1], Weights(16, 16)), row, Activation::kNone})};
        });
    return {Dense(after[1], outer)};
  });
  const std::vector<std::string> commands = CommandsOf(model);
  EXPECT_THAT(commands, Contains(HasSubstr("(compressed)")).Times(4));
  EXPECT_THAT(commands, Each(Not(HasSubstr("DEQUANTIZE"))));
  ExpectAsReference(model, {Wave(16)});
}

}  // namespace
}  // namespace nnhal::terms
