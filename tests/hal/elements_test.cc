// Element types, and how their values are read and written.
#include "hal/model/elements.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>

#include "hal/base/text.h"
#include "hal/model/operand_type.h"

namespace nnhal {
namespace {

using enum ElementType;

TEST(ElementTypeTest, EachHasItsNamesAndItsTensorType) {
  for (int code = static_cast<int>(kBool); code <= static_cast<int>(kFloat64); ++code) {
    const auto type = static_cast<ElementType>(code);
    EXPECT_EQ(ElementTypeWithShortName(ShortName(type)), type);
    const OperandType tensor = TensorTypeOf(type);
    EXPECT_EQ(ElementTypeOf(tensor), type);
    EXPECT_TRUE(IsTensor(tensor) && !IsQuantized(tensor)) << type;
    EXPECT_EQ(OperandTypeNamed(Text(tensor)), tensor);
  }
  EXPECT_EQ(Text(kBfloat16, " ", kUint4, " ", ShortName(kFloat32)), "bfloat16 uint4 f32");
  EXPECT_EQ(ElementTypeWithShortName("f8"), std::nullopt);
}

TEST(ElementTypeTest, PackedSizesRoundUpToBytes) {
  EXPECT_EQ(ByteSize(kInt4, 3), 2);
  EXPECT_EQ(ByteSize(kUint2, 4), 1);
  EXPECT_EQ(ByteSize(kUint2, 5), 2);
  EXPECT_EQ(ByteSize(kInt4, 0), 0);
  EXPECT_EQ(ByteSize(kFloat64, 3), 24);
  EXPECT_EQ(ElementSize(kOpaque), 0);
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

TEST(Bfloat16Test, EveryValueRoundTripsAndTiesGoToEven) {
  EXPECT_EQ(Bfloat16ToDouble(0x3f80), 1);
  for (uint16_t bits = 0; bits < 0x7f7f; ++bits) {
    const double value = Bfloat16ToDouble(bits);
    const double middle = (value + Bfloat16ToDouble(bits + 1)) / 2;
    ASSERT_EQ(DoubleToBfloat16(value), bits);
    ASSERT_EQ(DoubleToBfloat16(-value), bits | 0x8000);
    ASSERT_EQ(DoubleToBfloat16(middle), bits + bits % 2);
    ASSERT_EQ(DoubleToBfloat16(std::nextafter(middle, 1e300)), bits + 1);
  }
  EXPECT_EQ(DoubleToBfloat16(1e300), 0x7f80);
  EXPECT_TRUE(std::isnan(Bfloat16ToDouble(DoubleToBfloat16(std::nan("")))));
}

TEST(ElementsTest, TheWidestIntegersSaturateToo) {
  EXPECT_EQ(RoundAndSaturate<int64_t>(0x1p63), INT64_MAX);
  EXPECT_EQ(RoundAndSaturate<int64_t>(-1e30), INT64_MIN);
  EXPECT_EQ(RoundAndSaturate<uint64_t>(0x1p63), uint64_t{1} << 63);
  EXPECT_EQ(RoundAndSaturate<uint64_t>(0x1p64), UINT64_MAX);
}

TEST(ElementsTest, AnIntegerWrapsWhereARealNumberSaturates) {
  std::array<std::byte, 8> data = {};
  StoreInteger(kInt8, data.data(), 0, 200);
  EXPECT_EQ(LoadInteger(kInt8, data.data(), 0), -56);
  StoreElement(kInt8, data.data(), 0, 200);
  EXPECT_EQ(LoadInteger(kInt8, data.data(), 0), 127);
  StoreInteger(kBool, data.data(), 0, 256);
  EXPECT_EQ(LoadInteger(kBool, data.data(), 0), 1);
  StoreInteger(kInt64, data.data(), 0, INT64_MAX - 1);
  EXPECT_EQ(LoadInteger(kInt64, data.data(), 0), INT64_MAX - 1);
  StoreInteger(kUint64, data.data(), 0, -1);
  EXPECT_EQ(LoadElement(kUint64, data.data(), 0), 0x1p64);
}

TEST(ElementsTest, PackedElementsStartAtTheLowestBit) {
  std::array<std::byte, 2> data = {std::byte{0xe4}, std::byte{0x87}};
  const auto first_four = [&](ElementType type) {
    std::array<int64_t, 4> values = {};
    for (int i = 0; i < 4; ++i) values[i] = LoadInteger(type, data.data(), i);
    return values;
  };
  EXPECT_EQ(first_four(kUint2), (std::array<int64_t, 4>{0, 1, 2, 3}));
  EXPECT_EQ(first_four(kInt2), (std::array<int64_t, 4>{0, 1, -2, -1}));
  EXPECT_EQ(first_four(kUint4), (std::array<int64_t, 4>{4, 14, 7, 8}));
  EXPECT_EQ(first_four(kInt4), (std::array<int64_t, 4>{4, -2, 7, -8}));
  StoreElement(kInt4, data.data(), 2, -100);
  EXPECT_EQ(first_four(kInt4), (std::array<int64_t, 4>{4, -2, -8, -8}));
}

}  // namespace
}  // namespace nnhal
