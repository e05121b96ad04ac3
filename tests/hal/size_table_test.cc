#include "hal/model/size_table.h"

#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

class SizeTableTest : public testing::Test {
 protected:
  SizeTable sizes_;
  const int64_t batch_ = sizes_.Named("batch");
  const int64_t seq_ = sizes_.Named("seq");
};

TEST_F(SizeTableTest, KnownSizesArePlainNumbers) {
  EXPECT_EQ(sizes_.Add(2, 3), 5);
  EXPECT_EQ(sizes_.Product(Dimensions{2, 3, 4}), 24);
  EXPECT_EQ(sizes_.Divide(7, 2), 3);
  EXPECT_EQ(sizes_.Offset(7, -2), 5);
  EXPECT_EQ(sizes_.Excess(2, 7), 0);
}

TEST_F(SizeTableTest, EqualExpressionsAreOneSize) {
  EXPECT_TRUE(IsOpen(seq_));
  EXPECT_NE(seq_, -1);  // Which has a meaning of its own in RESHAPE.
  EXPECT_EQ(sizes_.Named("seq"), seq_);
  EXPECT_EQ(sizes_.Product(Dimensions{seq_, 4, 64}), sizes_.Multiply(256, seq_));
  EXPECT_EQ(sizes_.Multiply(batch_, sizes_.Offset(seq_, 1)),
            sizes_.Add(batch_, sizes_.Multiply(seq_, batch_)));
  EXPECT_NE(sizes_.Add(batch_, seq_), sizes_.Multiply(batch_, seq_));
}

TEST_F(SizeTableTest, WhatCancelsIsKnown) {
  EXPECT_EQ(sizes_.Excess(sizes_.Offset(seq_, 3), seq_), 3);
  EXPECT_EQ(sizes_.Excess(seq_, sizes_.Offset(seq_, 3)), 0);
  EXPECT_EQ(sizes_.Multiply(seq_, 0), 0);
  const int64_t sum = sizes_.Add(batch_, sizes_.Offset(seq_, 1));
  EXPECT_EQ(sizes_.Divide(sizes_.Product(Dimensions{sum, seq_, 6}), sizes_.Multiply(sum, 2)),
            sizes_.Multiply(seq_, 3));
  EXPECT_EQ(sizes_.Text(sizes_.Divide(sizes_.Offset(seq_, 2), sizes_.Offset(seq_, 1))),
            "((seq + 2) / (seq + 1))");
  EXPECT_EQ(sizes_.Divide(sizes_.Multiply(seq_, 6), sizes_.Multiply(seq_, 2)), 3);
  EXPECT_EQ(sizes_.Divide(sizes_.Product(Dimensions{batch_, seq_, 8}), sizes_.Multiply(batch_, 8)),
            seq_);
}

TEST_F(SizeTableTest, AQuotientThatRoundsDoesNotCancel) {
  const int64_t half = sizes_.Divide(seq_, 2);
  EXPECT_EQ(sizes_.Divide(seq_, 2), half);
  EXPECT_NE(sizes_.Multiply(half, 2), seq_);
  EXPECT_EQ(sizes_.Text(sizes_.Divide(sizes_.Offset(seq_, -1), 2)), "((seq - 1) / 2)");
}

TEST_F(SizeTableTest, ANameIsNeverTakenForAnExpression) {
  const int64_t half = sizes_.Divide(seq_, 2);
  EXPECT_NE(sizes_.Named(sizes_.Text(half)), half);
  EXPECT_NE(sizes_.Divide(sizes_.Named("batch + 1"), 2),
            sizes_.Divide(sizes_.Offset(batch_, 1), 2));
  EXPECT_NE(sizes_.Divide(seq_, sizes_.Named("2")), half);
  const int64_t unknown = sizes_.Multiply(seq_, INT32_MAX);
  EXPECT_NE(sizes_.Named(sizes_.Text(unknown)), unknown);
}

TEST_F(SizeTableTest, Broadcasts) {
  EXPECT_EQ(*sizes_.Broadcast(Dimensions{batch_, 1, seq_}, Dimensions{seq_, 5}),
            (Dimensions{batch_, seq_, 5}));
  const Dimensions either = *sizes_.Broadcast(Dimensions{batch_}, Dimensions{seq_});
  EXPECT_EQ(*sizes_.Broadcast(Dimensions{seq_}, Dimensions{batch_}), either);
  EXPECT_TRUE(IsOpen(either[0]) && either[0] != batch_ && either[0] != seq_);
  EXPECT_TRUE(IsRefused(sizes_.Broadcast(Dimensions{seq_, 2}, Dimensions{3}),
                        "shapes [seq, 2] and [3] do not broadcast"));
}

TEST_F(SizeTableTest, AnOpenSizeMayEqualAnyOther) {
  EXPECT_TRUE(MayBeEqual(Dimensions{seq_, 2}, Dimensions{7, batch_}));
  EXPECT_FALSE(MayBeEqual(Dimensions{seq_, 2}, Dimensions{seq_, 3}));
  EXPECT_FALSE(MayBeEqual(Dimensions{seq_}, Dimensions{seq_, 1}));
}

TEST_F(SizeTableTest, ExpressionsStaySmall) {
  int64_t size = sizes_.Add(batch_, sizes_.Offset(seq_, 1000));
  for (int i = 0; i < 200; ++i) {
    const int64_t before = size;
    size = i % 4 == 0 ? sizes_.Divide(size, 7) : sizes_.Multiply(size, sizes_.Offset(size, 999));
    ASSERT_TRUE(IsOpen(size) && size != before);
    ASSERT_LT(sizes_.Text(size).size(), 100'000U);
  }
}

}  // namespace
}  // namespace nnhal
