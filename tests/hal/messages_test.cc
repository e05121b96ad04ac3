// The words that messages are made of.
#include "hal/base/byte_size.h"
#include "hal/model/source_node.h"
#include "hal/validation/validated_model.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

using testing::HasSubstr;

TEST(SizeTextTest, GivesThreeDigitsInTheUnitThatReadsBest) {
  const std::pair<int64_t, const char*> cases[] = {
      {0, "0 bytes"},           {1, "1 byte"},
      {1023, "1023 bytes"},     {1536, "1.5 KiB"},
      {(1 << 20) - 1, "1 MiB"}, {12'345'678, "11.8 MiB"},
      {135'000'000, "129 MiB"}, {int64_t{2} << 30, "2 GiB"},
      {INT64_MAX, "8 EiB"},
  };
  for (const auto& [bytes, text] : cases) EXPECT_EQ(SizeText(bytes), text);
}

TEST(SizeTextTest, TellsASizeFromTheLimitThatItJustExceeds) {
  EXPECT_EQ(SizeText((4 << 20) + 1), "4.01 MiB");
  EXPECT_EQ(SizeText((64 << 20) + 1), "64.1 MiB");
  EXPECT_EQ(SizeText((256 << 20) + 1), "257 MiB");
  EXPECT_EQ(SizeText((1 << 30) + 1), "1.01 GiB");
}

absl::Status ValidateAbs(SourceNode source, int32_t input = 0) {
  Model model;
  model.main = {.operands = {{Float32Tensor({1}), OperandLifetime::kSubgraphInput},
                             {Float32Tensor({1}), OperandLifetime::kSubgraphOutput}},
                .operations = {{OperationType::kAbs,
                                {input},
                                {1},
                                std::make_shared<SourceNode>(std::move(source))}},
                .inputs = {0},
                .outputs = {1}};
  return ValidateModel(std::move(model)).status();
}

TEST(SourceNodeTest, ItsLabelStandsForTheOperation) {
  EXPECT_THAT(Text(ValidateAbs({"node 7 (ABS)"}, /*input=*/9)), HasSubstr("node 7 (ABS): input 0"));
}

TEST(SourceNodeTest, ItsTextsAreOneShortLineEach) {
  const std::string longest(kMaxSourceTextBytes, 'x');
  ASSERT_OK(ValidateAbs({longest, longest}));
  for (const SourceNode& source :
       {SourceNode{longest + "x"}, {"a", longest + "x"}, {"a\nb"}, {"a", "\x1b"}, {""}}) {
    EXPECT_THAT(Text(ValidateAbs(source)), HasSubstr("operation 0 (ABS): "));
  }
}

}  // namespace
}  // namespace nnhal
