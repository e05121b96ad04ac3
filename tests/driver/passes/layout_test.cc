#include <gtest/gtest.h>

#include <string>

#include "tests/driver/passes/fixture.h"

namespace nnhal::driver {
namespace {

void MoveAndSimplify(Rewriter& rewriter) {
  MoveChannelsLast(rewriter);
  Simplify(rewriter);
}

// The graph, after the weights of a layer with 3 channels.
std::string WithWeights(const std::string& graph) {
  return "w: f32[3, 1, 1, 3] = constant\n b: f32[3] = constant\n" + graph;
}

TEST(ChannelsLastTest, NoTransposeIsLeftBetweenLayers) {
  ExpectRewrite(MoveAndSimplify, R"(
    x: f32[1, 3, 5, 6] = input
    w: f32[3, 1, 1, 3] = constant
    b: f32[3] = constant
    gains: f32[3, 1, 1] = constant
    a: f32[1, 3, 5, 6] = convolution x, w, b nchw=true
    scaled = mul a, gains
    c: f32[1, 3, 5, 6] = convolution scaled, w, b nchw=true
    residual = add c, a
    joined: f32[1, 6, 5, 6] = concat residual, a axis=1
    padded: f32[1, 6, 7, 6] = pad joined before=[0, 0, 1, 0]
    pooled: f32[1, 6, 6, 5] = pool padded kind=max window=[2, 2] nchw=true
    y: f32[1, 6] = reduce pooled kind=mean axes=[2, 3]
    output y)",
                R"(
    x: f32[1, 3, 5, 6] = input
    w: f32[3, 1, 1, 3] = constant
    b: f32[3] = constant
    gains: f32[1, 1, 1, 3] = constant
    last = transpose x permutation=[0, 2, 3, 1]
    a: f32[1, 5, 6, 3] = convolution last, w, b
    scaled = mul a, gains
    c: f32[1, 5, 6, 3] = convolution scaled, w, b
    residual = add c, a
    joined: f32[1, 5, 6, 6] = concat residual, a axis=3
    padded: f32[1, 7, 6, 6] = pad joined before=[0, 1, 0, 0]
    pooled: f32[1, 6, 5, 6] = pool padded kind=max window=[2, 2]
    y: f32[1, 6] = reduce pooled kind=mean axes=[1, 2]
    output y)");
}

TEST(ChannelsLastTest, LayersAlongOneAxisKeepTheirHeightBetweenThem) {
  ExpectRewrite(MoveAndSimplify, WithWeights(R"(
    x: f32[2, 3, 5] = input
    mask: f32[2, 1, 5] = input
    x4: f32[2, 3, 1, 5] = reshape x
    a4: f32[2, 3, 1, 5] = convolution x4, w, b nchw=true
    a: f32[2, 3, 5] = reshape a4
    masked = mul a, mask
    padded: f32[2, 3, 7] = pad masked before=[0, 0, 2]
    p4: f32[2, 3, 1, 7] = reshape padded
    c4: f32[2, 3, 1, 7] = convolution p4, w, b nchw=true
    c: f32[2, 3, 7] = reshape c4
    t = tanh c
    y = transpose t permutation=[0, 2, 1]
    output y)"),
                WithWeights(R"(
    x: f32[2, 3, 5] = input
    mask: f32[2, 1, 5] = input
    last = transpose x permutation=[0, 2, 1]
    x4: f32[2, 1, 5, 3] = reshape last
    a: f32[2, 1, 5, 3] = convolution x4, w, b
    m4: f32[2, 1, 5, 1] = reshape mask
    masked = mul a, m4
    padded: f32[2, 1, 7, 3] = pad masked before=[0, 0, 2, 0]
    c: f32[2, 1, 7, 3] = convolution padded, w, b
    t = tanh c
    y: f32[2, 7, 3] = reshape t
    output y)"));
}

TEST(ChannelsLastTest, AShortcutSharesTheTransposeOfTheLayerBesideIt) {
  ExpectRewrite(MoveAndSimplify, WithWeights(R"(
    x: f32[1, 3, 4, 5] = input
    a: f32[1, 3, 4, 5] = convolution x, w, b nchw=true
    sum = add a, x
    y: f32[1, 3, 4, 5] = convolution sum, w, b nchw=true
    output y)"),
                WithWeights(R"(
    x: f32[1, 3, 4, 5] = input
    last = transpose x permutation=[0, 2, 3, 1]
    a: f32[1, 4, 5, 3] = convolution last, w, b
    sum = add a, last
    c: f32[1, 4, 5, 3] = convolution sum, w, b
    y = transpose c permutation=[0, 3, 1, 2]
    output y)"));
}

TEST(ChannelsLastTest, ASumThatNoLayerFollowsGetsNoSecondTranspose) {
  ExpectRewrite(MoveAndSimplify, R"(
    x: f32[1, 3, 4, 5] = input
    other: f32[1, 3, 4, 5] = input
    a: f32[1, 3, 4, 5] = pool x kind=max nchw=true
    y = add a, other
    output y)",
                R"(
    x: f32[1, 3, 4, 5] = input
    other: f32[1, 3, 4, 5] = input
    last = transpose x permutation=[0, 2, 3, 1]
    pooled: f32[1, 4, 5, 3] = pool last kind=max
    a = transpose pooled permutation=[0, 3, 1, 2]
    y = add a, other
    output y)");
}

TEST(ChannelsLastTest, PatchesBecomeTokensWithoutATranspose) {
  ExpectRewrite(MoveAndSimplify, WithWeights(R"(
    x: f32[batch, 3, 4, 5] = input
    a: f32[batch, 3, 4, 5] = convolution x, w, b nchw=true
    flat: f32[batch, 3, 20] = reshape a
    y = transpose flat permutation=[0, 2, 1]
    output y)"),
                WithWeights(R"(
    x: f32[batch, 3, 4, 5] = input
    last = transpose x permutation=[0, 2, 3, 1]
    a: f32[batch, 4, 5, 3] = convolution last, w, b
    y: f32[batch, 20, 3] = reshape a
    output y)"));
}

// It would no longer work along the last axis.
TEST(ChannelsLastTest, ANormBetweenTransposesStaysThere) {
  ExpectUnchanged(MoveAndSimplify, R"(
    x: f32[2, 3, 5] = input
    rows = transpose x permutation=[0, 2, 1]
    mean: f32[2, 5, 1] = reduce rows kind=mean axes=[2]
    centered = sub rows, mean
    y = transpose centered permutation=[0, 2, 1]
    output y)");
}

}  // namespace
}  // namespace nnhal::driver
