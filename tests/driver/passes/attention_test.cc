#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "driver/passes/graph_text.h"
#include "tests/driver/passes/fixture.h"
#include "tests/driver/passes/graph_parser.h"

namespace nnhal::driver {
namespace {

std::string With(const std::string& parts) {
  return R"(
    q: f32[3, 4, 8] = input
    k: f32[3, 8, 5] = input
    v: f32[3, 5, 8] = input
    mask: f32[1, 1, 4, 5] = input
    keep: bool[4, 5] = input)" +
         parts;
}

std::string Masked(const std::string& softmax) {
  return With(R"(
    product = matmul q, k
    heads: f32[1, 3, 4, 5] = reshape product
    scaled = div heads, 4
    scores = add mask, scaled
    weights = softmax scores )" +
              softmax + R"(
    merged: f32[3, 4, 5] = reshape weights
    y = matmul merged, v
    output y)");
}

TEST(FuseAttentionTest, WithAScaleAMaskAndHeadsThatAreMerged) {
  ExpectRewrite(FuseAttention, Masked("axis=3"), With(R"(
    y = attention q, k, v, mask scale=0.25 transposed_keys=true
    output y)"));
}

TEST(FuseAttentionTest, TakesInScalesOfQueriesAndKeys) {
  const auto scaled = [](const std::string& factor) {
    return With("\nscaled_q = mul " + factor + R"(, q
      scaled_k = div k, 4
      rows = transpose scaled_k permutation=[0, 2, 1]
      y = attention scaled_q, rows, v, _
      output y)");
  };
  ExpectRewrite(FuseAttention, scaled("0.5"), With(R"(
    rows = transpose k permutation=[0, 2, 1]
    y = attention q, rows, v, _ scale=0.125
    output y)"));
  ExpectUnchanged(FuseAttention, scaled("-0.5") + ", scaled_k");
  ExpectUnchanged(FuseAttention, scaled("0.5") + ", scaled_q, rows");
}

TEST(FuseAttentionTest, LeavesOtherFormulas) {
  ExpectUnchanged(FuseAttention, Masked("axis=2"));
  ExpectUnchanged(FuseAttention, Masked("axis=3 beta=2"));
  ExpectUnchanged(FuseAttention, Masked("axis=3") + ", weights");
}

TEST(FuseAttentionTest, ABooleanMaskAndAGuardForRowsThatAreAllMasked) {
  ExpectRewrite(FuseAttention, With(R"(
    product = matmul q, k
    scores = select keep, product, -inf
    weights = softmax scores axis=2
    out = equal scores, -inf
    in = not out
    any = reduce in kind=any axes=[2]
    none = not any
    guarded: f32[3, 4, 5] = select none, 0, weights
    y = matmul guarded, v
    output y)"),
                With(R"(
    added = select keep, 0, -inf
    y = attention q, k, v, added scale=1 transposed_keys=true zeroes_masked_rows=true mask_replaces=true
    output y)"));
}

TEST(FuseAttentionTest, AGuardForWeightsThatAreNan) {
  for (const std::string spoiler : {"-inf", "inf", "nan"}) {
    SCOPED_TRACE(spoiler);
    const std::string spoiled = R"(
      is_spoiled: bool[3, 4, 1] = input
      added: f32[3, 4, 1] = select is_spoiled, )" +
                                spoiler + ", 0";
    const std::string guarded = With(spoiled + R"(
      product = matmul q, k
      scores = add product, added
      weights = softmax scores axis=2
      is_nan = not_equal weights, weights
      guarded: f32[3, 4, 5] = select is_nan, 0, weights
      y = matmul guarded, v
      output y)");
    ExpectRewrite(FuseAttention, guarded, With(spoiled + R"(
      y = attention q, k, v, added scale=1 transposed_keys=true zeroes_nan_rows=true
      output y)"));
    ExpectUnchanged(FuseAttention, guarded + ", weights");
  }
}

TEST(FuseAttentionTest, TakesTwoOpenSizesForEqual) {
  const auto inputs = [](const std::string& batch) {
    return "q: f32[" + batch + ", 4, 8] = input\nk: f32[" + batch + R"(, past, 8] = input
      mask: f32[rows, 1, total] = input)";
  };
  const std::string parts = R"(
    product = matmul q, k transpose_b=true
    scores: f32[rows, 4, total] = add product, mask
    weights = softmax scores axis=2
    y = matmul weights, k
    output y)";
  ExpectRewrite(FuseAttention, inputs("batch") + parts, inputs("batch") + R"(
    y: f32[rows, 4, 8] = attention q, k, k, mask
    output y)");
  ExpectUnchanged(FuseAttention, inputs("1") + parts);
}

TEST(FuseAttentionTest, TakesInAScaleBeforeASumWithZero) {
  const auto shifted = [](const std::string& term) {
    return With("\nscaled = mul q, 0.5\nsum = add scaled, " + term + R"(
      y = attention sum, q, q, _
      output y)");
  };
  ExpectRewrite(FuseAttention, shifted("0"),
                With("\ny = attention q, q, q, _ scale=0.5\noutput y"));
  ExpectUnchanged(FuseAttention, shifted("1"));
}

TEST(FuseAttentionTest, AScoreThatIsSelectedAwayMayBeNan) {
  const std::string cache = R"(
    row: f32[3, 1, 5] = slice k begin=[0, 0, 0]
    in_use = greater row, 0
    cache: f32[3, 8, 5] = select in_use, k, nan)";
  ExpectRewrite(FuseAttention, With(cache + R"(
    product = matmul q, cache
    scores = select in_use, product, -10000
    weights = softmax scores axis=2
    y = matmul weights, v
    output y)"),
                With(cache + R"(
    fill = select in_use, 0, -10000
    y = attention q, cache, v, fill scale=1 transposed_keys=true mask_replaces=true
    output y)"));
}

std::string Rotated(const std::string& first_begin) {
  return R"(
    x: f32[3, 4, 8] = input
    c: f32[4, 4] = input
    s: f32[4, 4] = input
    first: f32[3, 4, 4] = slice x begin=)" +
         first_begin + R"(
    second: f32[3, 4, 4] = slice x begin=[0, 0, 4]
    fc = mul first, c
    ss = mul second, s
    left = sub fc, ss
    sc = mul second, c
    fs = mul first, s
    right = add sc, fs
    y: f32[3, 4, 8] = concat left, right axis=2
    output y)";
}

TEST(FuseRotaryTest, ByHalves) {
  ExpectRewrite(FuseRotary, Rotated("[0, 0, 0]"), R"(
    x: f32[3, 4, 8] = input
    c: f32[4, 4] = input
    s: f32[4, 4] = input
    cosines: f32[4, 8] = concat c, c axis=1
    sines: f32[4, 8] = concat s, s axis=1
    y = rotary x, cosines, sines
    output y)");
  ExpectUnchanged(FuseRotary, Rotated("[0, 0, 1]"));
}

TEST(DecomposeTest, EachCompoundIsRecognizedInItsOwnParts) {
  const std::pair<Pass*, const char*> cases[] = {
      {FuseAttention, "attention q, k, v, keep_mask scale=0.5 transposed_keys=true"},
      {FuseAttention,
       "attention q, k, v, keep_mask scale=0.5 transposed_keys=true zeroes_masked_rows=true"},
      {FuseAttention, "attention q, q, q, _ scale=0.5"},
      {FuseRotary, "rotary q, row, other_row"},
      {FuseLayerNorm, "layer_norm q, row, other_row epsilon=0.25"},
      {FuseRmsNorm, "rms_norm q, _, other_row epsilon=0.25"},
      {FuseGelu, "gelu q"},
      {FuseGelu, "gelu q approximate=true"},
      {FuseSilu, "silu q"}};
  for (const auto& [fuse, compound] : cases) {
    SCOPED_TRACE(compound);
    const Graph whole = ParseGraph(With(std::string(R"(
    keep_mask: f32[4, 5] = input
    row: f32[8] = constant
    other_row: f32[8] = constant
    y = )") + compound + "\n output y"));
    const Graph parts = Rewritten(Decompose, whole, IsSimple);
    EXPECT_GT(parts.nodes.size(), 1U);
    ExpectSameResults(whole, parts);
    EXPECT_EQ(GraphText(Rewritten(fuse, parts)), GraphText(whole));
  }
}

}  // namespace
}  // namespace nnhal::driver
