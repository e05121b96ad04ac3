// Shapes, elements, text and statuses.
#include <cmath>
#include <limits>

#include "hal/base/deadline.h"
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
  EXPECT_EQ(MergeShapes(Dimensions{0, 2}, Dimensions{3, 0}), (Dimensions{3, 2}));
  EXPECT_EQ(MergeShapes({}, Dimensions{3, 0}), (Dimensions{3, 0}));
  EXPECT_EQ(MergeShapes(Dimensions{1, 2}, Dimensions{3, 2}), std::nullopt);
  EXPECT_EQ(MergeShapes(Dimensions{0}, Dimensions{0, 0}), std::nullopt);
}

TEST(ShapeTest, AResolvedZeroIsNotUnknown) {
  EXPECT_TRUE(Satisfies(Dimensions{0, 2}, Dimensions{0, 2}));
  EXPECT_FALSE(Satisfies(Dimensions{0, 2}, Dimensions{1, 2}));
  EXPECT_EQ(*BroadcastShapes(Dimensions{0, 1}, Dimensions{1, 4}), (Dimensions{0, 4}));
  EXPECT_TRUE(IsRefused(BroadcastShapes(Dimensions{0}, Dimensions{4}), "do not broadcast"));
}

TEST(HalfTest, KnownValuesOfTheStandard) {
  EXPECT_EQ(HalfToDouble(0x3c00), 1);
  EXPECT_EQ(HalfToDouble(0xc000), -2);
  EXPECT_EQ(HalfToDouble(0x7bff), 65504);
  EXPECT_EQ(HalfToDouble(0x0001), 0x1p-24);
  EXPECT_EQ(DoubleToHalf(65519.99), 0x7bff);
  EXPECT_EQ(DoubleToHalf(65520), 0x7c00);
  EXPECT_TRUE(std::isnan(HalfToDouble(DoubleToHalf(std::nan("")))));
}

TEST(HalfTest, EveryValueRoundTripsAndTiesGoToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const double value = HalfToDouble(bits);
    ASSERT_EQ(DoubleToHalf(value), bits);
    ASSERT_EQ(DoubleToHalf(-value), bits | 0x8000);
    ASSERT_EQ(DoubleToHalf((value + HalfToDouble(bits + 1)) / 2), bits + bits % 2);
  }
}

TEST(ElementsTest, IntegersSaturate) {
  EXPECT_EQ(RoundAndSaturate<int8_t>(-2.5), -3);
  EXPECT_EQ(RoundAndSaturate<uint8_t>(-1), 0);
  EXPECT_EQ(RoundAndSaturate<int32_t>(std::numeric_limits<double>::infinity()), INT32_MAX);
  EXPECT_EQ(RoundAndSaturate<int32_t>(std::nan("")), 0);
}

TEST(ActivationTest, StoredRangeStaysWithinTheType) {
  const ValueRange relu6 = StoredRange(Activation::kRelu6, Int8Tensor({1}, 0.25F, -100));
  EXPECT_EQ(std::pair(relu6.lowest, relu6.highest), std::pair(-100.0, -76.0));
  const ValueRange relu1 = StoredRange(Activation::kRelu1, Uint8Tensor({1}, 0.001F, 3));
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
