#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/driver/passes/fixture.h"
#include "tests/driver/passes/graph_parser.h"

namespace nnhal::driver {
namespace {

void MoveAndSimplify(Rewriter& rewriter) {
  MoveChannelsLast(rewriter);
  Simplify(rewriter);
}

TEST(SimplifyTest, ReshapesCancelAroundAFunction) {
  ExpectRewrite(Simplify, R"(
    x: f32[batch, seq, 8] = input
    rows: f32[seq * batch, 8] = reshape x
    t = tanh rows
    back: f32[batch, seq, 8] = reshape t
    y = add back, x
    output y)",
                R"(
    x: f32[batch, seq, 8] = input
    t = tanh x
    y = add t, x
    output y)");
}

TEST(SimplifyTest, OpenSizesThatMayDifferKeepTheirReshape) {
  ExpectUnchanged(Simplify, R"(
    x: f32[batch, seq] = input
    swapped: f32[seq, batch] = reshape x
    y = add swapped, swapped
    output y)");
}

TEST(SimplifyTest, TransposesJoinAndAnOutputKeepsANode) {
  ExpectRewrite(Simplify, R"(
    x: f32[2, 3, 4] = input
    a = transpose x permutation=[1, 0, 2]
    joined = transpose a permutation=[0, 2, 1]
    b = transpose x permutation=[2, 0, 1]
    undone = transpose b permutation=[1, 2, 0]
    output joined, undone)",
                R"(
    x: f32[2, 3, 4] = input
    joined = transpose x permutation=[1, 2, 0]
    undone = reshape x
    output joined, undone)");
}

TEST(SimplifyTest, ALongChainTakesOneNodeWithAllItsOperations) {
  constexpr int kLength = 20'000;
  std::string text = "x: f32[6] = input\n";
  for (int i = 0; i < kLength; ++i)
    text += i % 2 == 0 ? "x: f32[2, 3] = reshape x\n" : "x: f32[3, 2] = reshape x\n";
  const Graph graph = Rewritten(Simplify, ParseGraph(text + "output x"));
  ASSERT_EQ(graph.nodes.size(), 1U);
  EXPECT_EQ(std::ssize(graph.nodes[0].source_operations), kLength);
}

TEST(FuseSoftmaxScaleTest, TakesOnlyAPositiveFactor) {
  const auto scaled_by = [](const std::string& factor) {
    return "x: f32[2, 8] = input\n s = mul x, " + factor +
           "\n y = softmax s axis=1 beta=2\n output y";
  };
  ExpectRewrite(FuseSoftmaxScale, scaled_by("0.25"),
                "x: f32[2, 8] = input\n y = softmax x axis=1 beta=0.5\n output y");
  ExpectUnchanged(FuseSoftmaxScale, scaled_by("-0.25"));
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

TEST(FoldPadTest, ZerosAroundThePixelsJoinTheWindow) {
  const auto padded_by = [](const std::string& pad) {
    return R"(
    x: f32[1, 4, 4, 2] = input
    w: f32[2, 3, 3, 2] = constant
    b: f32[2] = constant
    p: f32[1, 6, 5, 2] = pad )" +
           pad + R"(
    y: f32[1, 4, 3, 2] = convolution p, w, b window=[3, 3]
    output y)";
  };
  ExpectRewrite(FoldPadIntoConvolutions, padded_by("x before=[0, 1, 0, 0]"), R"(
    x: f32[1, 4, 4, 2] = input
    w: f32[2, 3, 3, 2] = constant
    b: f32[2] = constant
    y: f32[1, 4, 3, 2] = convolution x, w, b window=[3, 3] padding=[1, 1, 0, 1]
    output y)");
  ExpectUnchanged(FoldPadIntoConvolutions, padded_by("x, 7 before=[0, 1, 0, 0]"));
  ExpectUnchanged(FoldPadIntoConvolutions, padded_by("x before=[0, 1, 0, 0] reflect=true"));
}

TEST(FoldPadTest, APoolCountsTheZeros) {
  ExpectRewrite(FoldPadIntoPools, R"(
    x: f32[1, 4, 4, 2] = input
    p: f32[1, 6, 6, 2] = pad x before=[0, 1, 1, 0]
    y: f32[1, 4, 4, 2] = pool p kind=average window=[3, 3]
    output y)",
                R"(
    x: f32[1, 4, 4, 2] = input
    y: f32[1, 4, 4, 2] = pool x kind=average window=[3, 3] padding=[1, 1, 1, 1] padding_counts=true
    output y)");
}

}  // namespace
}  // namespace nnhal::driver
