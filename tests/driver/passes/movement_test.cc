#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/driver/passes/fixture.h"
#include "tests/driver/passes/graph_parser.h"

namespace nnhal::driver {
namespace {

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

TEST(SimplifyTest, OneRepeatedElementBroadcastsByItself) {
  const auto added_to = [](const std::string& shape, const std::string& term) {
    return "x: f32" + shape + " = input\n one: f32[1, 1] = input\n" + term + "\n output y";
  };
  const std::string tiled = "filled: f32[2, 3] = tile one\n y: f32[2, 3] = add x, filled";
  ExpectRewrite(Simplify, added_to("[2, 3]", tiled), added_to("[2, 3]", "y = add x, one"));
  ExpectUnchanged(Simplify, added_to("[1, 3]", tiled));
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
