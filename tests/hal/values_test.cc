// Shapes, activations, text and statuses.
#include <string>

#include "hal/base/deadline.h"
#include "hal/graph/tensor_type.h"
#include "hal/model/activation.h"
#include "hal/model/elements.h"
#include "hal/model/shape.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

TEST(ShapeTest, SizesAreCheckedEvenAroundAZero) {
  constexpr OperandType kFloat = OperandType::kTensorFloat32;
  EXPECT_EQ(*CheckedByteSize(kFloat, Dimensions{2, 3}), 24);
  EXPECT_EQ(*CheckedByteSize(kFloat, Dimensions{0, 3}), 0);
  EXPECT_EQ(*CheckedByteSize(OperandType::kTensorBool8, Dimensions{65535, 65537}), UINT32_MAX);
  EXPECT_TRUE(IsRefused(CheckedByteSize(kFloat, Dimensions{1 << 30}), "above the limit"));
  EXPECT_TRUE(IsRefused(CheckedByteSize(kFloat, Dimensions{0, 1 << 20, 1 << 20}), "the limit"));
  EXPECT_TRUE(IsRefused(CheckedByteSize(kFloat, Dimensions{INT64_MAX, 4}), "outside 0 to"));
  EXPECT_TRUE(IsRefused(CheckedByteSize(kFloat, Dimensions{-1}), "outside 0 to"));
  EXPECT_TRUE(IsRefused(CheckedByteSize(kFloat, Dimensions(17, 1)), "rank 17"));
}

TEST(ShapeTest, DeclaredShapesMerge) {
  EXPECT_EQ(MergeShapes({{0, 2}}, {{3, 0}}), (DeclaredShape{{3, 2}}));
  EXPECT_EQ(MergeShapes({}, {{3, 0}}), (DeclaredShape{{3, 0}}));
  EXPECT_EQ(MergeShapes({{1, 2}}, {{3, 2}}), std::nullopt);
  EXPECT_EQ(MergeShapes({Dimensions{0}}, {{0, 0}}), std::nullopt);
}

TEST(ShapeTest, AnExactShapeLeavesNothingUnknown) {
  const DeclaredShape scalar = DeclaredShape::Exactly({});
  const DeclaredShape empty = DeclaredShape::Exactly({0, 2});
  EXPECT_FALSE(DeclaredShape::Exactly({3, 2}).is_exact);
  EXPECT_EQ(MergeShapes({}, scalar), scalar);
  EXPECT_EQ(MergeShapes(scalar, {Dimensions{1}}), std::nullopt);
  EXPECT_EQ(MergeShapes({{0, 0}}, empty), empty);
  EXPECT_EQ(MergeShapes(empty, {{3, 2}}), std::nullopt);
  EXPECT_FALSE(Satisfies(Dimensions{3, 2}, empty));
  EXPECT_FALSE(Satisfies(Dimensions{1}, scalar));
}

TEST(ShapeTest, FindsTheElementThatBroadcasts) {
  const Dimensions whole = {2, 3, 4};
  EXPECT_EQ(BroadcastIndex(whole, whole, 17), 17);
  EXPECT_EQ(BroadcastIndex(whole, Dimensions{2, 1, 4}, 17), 5);
  EXPECT_EQ(BroadcastIndex(whole, Dimensions{3, 1}, 17), 1);
  EXPECT_EQ(BroadcastIndex(whole, Dimensions{}, 17), 0);
}

TEST(ShapeTest, AResolvedZeroIsNotUnknown) {
  EXPECT_TRUE(Satisfies(Dimensions{0, 2}, {{0, 2}}));
  EXPECT_FALSE(Satisfies(Dimensions{0, 2}, {{1, 2}}));
  EXPECT_EQ(*BroadcastShapes(Dimensions{0, 1}, Dimensions{1, 4}), (Dimensions{0, 4}));
  EXPECT_TRUE(IsRefused(BroadcastShapes(Dimensions{0}, Dimensions{4}), "do not broadcast"));
}

TEST(ActivationTest, StoredRangeStaysWithinTheType) {
  const ValueRange relu6 =
      StoredRange(Activation::kRelu6, TensorType::Of(Int8Tensor({1}, 0.25F, -100)));
  EXPECT_EQ(std::pair(relu6.lowest, relu6.highest), std::pair(-100.0, -76.0));
  const ValueRange relu1 =
      StoredRange(Activation::kRelu1, TensorType::Of(Uint8Tensor({1}, 0.001F, 3)));
  EXPECT_EQ(std::pair(relu1.lowest, relu1.highest), std::pair(0.0, 255.0));
}

TEST(TextTest, QuotingKeepsScriptsAndDisarmsTheRest) {
  EXPECT_EQ(Quoted("modèle 猫"), "\"modèle 猫\"");
  EXPECT_EQ(Quoted("a\n\x1b[2J\"\\"), R"("a\x0a\x1b[2J\"\\")");
  EXPECT_EQ(Quoted("\xff\xc2\x9b\xed\xa0\x80\xe7"), R"("\xff\xc2\x9b\xed\xa0\x80\xe7")");
  EXPECT_LT(Quoted(std::string(100'000, 'x')).size(), 600U);
}

TEST(StatusTest, EveryErrorStatusSurvivesContext) {
  for (const int32_t code : {1, 2, 3, 4, 5, 6, 7, 8, 10000}) {
    const auto error = static_cast<ErrorStatus>(code);
    const absl::Status status = WithContext(MakeStatus(error, "cause"), "place");
    EXPECT_EQ(ErrorStatusOf(status), error);
    EXPECT_EQ(status.message(), "place: cause");
  }
  EXPECT_EQ(ErrorStatusOf(Unsupported("no")), ErrorStatus::kGeneralFailure);
}

TEST(DeadlineTest, TheLongestTimeoutDoesNotOverflow) {
  EXPECT_EQ(DeadlineAfter(std::chrono::nanoseconds::max()), kNoDeadline);
  EXPECT_FALSE(HasPassed(DeadlineAfter(std::chrono::hours(1))));
  EXPECT_TRUE(HasPassed(DeadlineAfter({})));
}

}  // namespace
}  // namespace nnhal
