#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/driver/passes/fixture.h"

namespace nnhal::driver {
namespace {

// `parts` lie between the inputs and `y`.
std::string With(const std::string& parts) {
  return R"(
    x: f32[1, 8, 8] = input
    gains: f32[8] = constant
    biases: f32[8] = constant)" +
         parts + "\n output y";
}

std::string LayerNorm() { return With("\n y = layer_norm x, gains, biases epsilon=0.25"); }

TEST(FuseLayerNormTest, AsOnnxSpellsIt) {
  ExpectRewrite(FuseLayerNorm, With(R"(
    mean = reduce x kind=mean axes=[2]
    centered = sub x, mean
    squares = pow centered, 2
    variance = reduce squares kind=mean axes=[2]
    padded = add variance, 0.25
    deviation = sqrt padded
    normal = div centered, deviation
    scaled = mul normal, gains
    y = add scaled, biases)"),
                LayerNorm());
}

TEST(FuseLayerNormTest, AsTensorFlowSpellsIt) {
  ExpectRewrite(FuseLayerNorm, With(R"(
    mean = reduce x kind=mean axes=[2]
    negated = neg mean
    centered = sub x, mean
    squares = mul centered, centered
    variance = reduce squares kind=mean axes=[2]
    padded = add variance, 0.25
    r = rsqrt padded
    s = mul r, gains
    product = mul negated, s
    shift = add product, biases
    scaled = mul x, s
    y = add scaled, shift)"),
                LayerNorm());
}

TEST(FuseLayerNormTest, WithTheMeanOfSquaresLessTheSquareOfTheMean) {
  ExpectRewrite(FuseLayerNorm, With(R"(
    mean = reduce x kind=mean axes=[2]
    squares = mul x, x
    mean_square = reduce squares kind=mean axes=[2]
    square_mean = mul mean, mean
    variance = sub mean_square, square_mean
    padded = add variance, 0.25
    r = rsqrt padded
    s = mul r, gains
    centered = sub x, mean
    scaled = mul centered, s
    y = add scaled, biases)"),
                LayerNorm());
}

std::string AsLiteRtTorch(const std::string& axes, const std::string& factor_shape) {
  return With("\n mean: f32[8] = reduce x kind=mean axes=" + axes + R"(
    column: f32[1, 8, 1] = reshape mean
    centered = sub x, column
    squares = mul centered, centered
    variance: f32[8] = reduce squares kind=mean axes=[0, 2]
    padded = add variance, 0.25
    r = rsqrt padded
    product = mul r, mean
    negated = sub 0, product
    factor: f32)" +
              factor_shape + R"( = reshape r
    scaled = mul x, factor
    shift: f32[1, 8, 1] = reshape negated
    normal = add scaled, shift
    gained = mul normal, gains
    y = add gained, biases)");
}

TEST(FuseLayerNormTest, AsLiteRtTorchSpellsIt) {
  ExpectRewrite(FuseLayerNorm, AsLiteRtTorch("[0, 2]", "[1, 8, 1]"), LayerNorm());
}

TEST(FuseLayerNormTest, StatisticsMustBeOfTheRowsAndGoBackToThem) {
  ExpectUnchanged(FuseLayerNorm, AsLiteRtTorch("[0, 1]", "[1, 8, 1]"));
  ExpectUnchanged(FuseLayerNorm, AsLiteRtTorch("[0, 2]", "[1, 1, 8]"));
  ExpectUnchanged(FuseLayerNorm, AsLiteRtTorch("[0, 2]", "[8, 1, 1]"));
}

TEST(FuseLayerNormTest, GainsStayOutIfOthersReadTheNormWithoutThem) {
  ExpectUnchanged(FuseLayerNorm, With(R"(
    normal = layer_norm x, _, _ epsilon=0.25
    gained = mul normal, gains
    y = add gained, normal)"));
}

TEST(FuseRmsNormTest, AtOpenSizesAndFromASum) {
  ExpectRewrite(FuseRmsNorm, R"(
    x: f32[batch, seq, 8] = input
    gains: f32[8] = constant
    squares = mul x, x
    sum: f32[batch, seq] = reduce squares kind=sum axes=[2]
    mean = mul sum, 0.125
    padded = add mean, 0.25
    column: f32[batch, seq, 1] = reshape padded
    r = rsqrt column
    normal = mul x, r
    y = mul gains, normal
    output y)",
                R"(
    x: f32[batch, seq, 8] = input
    gains: f32[8] = constant
    y = rms_norm x, gains, _ epsilon=0.25
    output y)");
}

TEST(DecomposeTest, SpellsOutOnlyWhatTheBackendLacks) {
  ExpectUnchanged(Decompose, LayerNorm());
  ExpectRewrite(Decompose, With("\n y = rms_norm x, gains, _ epsilon=0.25"), With(R"(
    squares = mul x, x
    mean = reduce squares kind=mean axes=[2]
    padded = add mean, 0.25
    r = rsqrt padded
    normal = mul x, r
    y = mul normal, gains)"),
                IsSimple);
}

}  // namespace
}  // namespace nnhal::driver
