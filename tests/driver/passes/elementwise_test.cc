#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "driver/passes/graph_text.h"
#include "tests/driver/passes/fixture.h"
#include "tests/driver/passes/graph_parser.h"

namespace nnhal::driver {
namespace {

using testing::ElementsAre;

TEST(FuseActivationsTest, TheProducerTakesOneClamp) {
  const std::string before = R"(
    x: f32[4] = input
    a = add x, x
    b = clamp a activation=relu6
    y = clamp b activation=relu1
    output y)";
  ExpectRewrite(FuseActivations, before, R"(
    x: f32[4] = input
    b = add x, x activation=relu6
    y = clamp b activation=relu1
    output y)");
  EXPECT_THAT(Rewritten(FuseActivations, ParseGraph(before)).nodes[0].source_operations,
              ElementsAre(0, 1));
}

TEST(FuseActivationsTest, LeavesWhatWouldChangeAResult) {
  ExpectUnchanged(FuseActivations, R"(
    x: f32[4, 4] = input
    q: u8[4](1, 0) = input
    read_twice = add x, x
    a = clamp read_twice activation=relu
    without_bias = matmul x, x
    b = clamp without_bias activation=relu
    sum = add q, q
    requantized: u8[4](2, 0) = clamp sum activation=relu
    output read_twice, a, b, requantized)");
}

TEST(FuseSiluTest, TakesEitherOrderAtAnySize) {
  ExpectRewrite(FuseSilu, R"(
    x: f32[batch, 8] = input
    s = logistic x
    y = mul s, x
    output y)",
                R"(
    x: f32[batch, 8] = input
    y = silu x
    output y)");
}

TEST(FuseSiluTest, KeepsASigmoidThatOthersReadOrThatTheBackendNeeds) {
  const std::string gated = R"(
    x: f32[2, 8] = input
    s = logistic x
    y = mul x, s
    output y)";
  ExpectUnchanged(FuseSilu, gated + ", s");
  ExpectUnchanged(FuseSilu, gated, IsSimple);
}

TEST(FuseGeluTest, KnowsTheErrorFunction) {
  const auto with_divisor = [](const std::string& divisor) {
    return "x: f32[2, 8] = input\n a = div x, " + divisor + R"(
    e = erf a
    gate = add e, 1
    product = mul x, gate
    y = mul product, 0.5
    output y)";
  };
  ExpectRewrite(FuseGelu, with_divisor("1.4142135"),
                "x: f32[2, 8] = input\n y = gelu x\n output y");
  ExpectUnchanged(FuseGelu, with_divisor("1.4"));
}

TEST(FuseGeluTest, KnowsTheTanhOfACubic) {
  ExpectRewrite(FuseGelu, R"(
    x: f32[2, 8] = input
    half = mul 0.5, x
    cube = pow x, 3
    term = mul cube, 0.044715
    cubic = add x, term
    scaled = mul cubic, 0.7978846
    t = tanh scaled
    gate = add 1, t
    y = mul half, gate
    output y)",
                R"(
    x: f32[2, 8] = input
    y = gelu x approximate=true
    output y)");
}

TEST(FuseMultiplyAddTest, KeepsTheActivation) {
  ExpectRewrite(FuseMultiplyAdd, R"(
    x: f32[2, 8] = input
    c: f32[8] = constant
    p = mul x, 3
    y = add c, p activation=relu
    output y)",
                R"(
    x: f32[2, 8] = input
    c: f32[8] = constant
    y = multiply_add x, 3, c activation=relu
    output y)");
}

TEST(FuseTablesTest, AChainOnOneTensorOfBytesIsOneLookup) {
  ExpectRewrite(FuseTables, R"(
    x: u8[300](0.05, 128) = input
    real: f32[300] = convert x
    s = sin real
    p = mul s, real
    y: u8[300](0.05, 100) = convert p
    output y)",
                R"(
    x: u8[300](0.05, 128) = input
    y: u8[300](0.05, 100) = table x
    output y)");
}

TEST(FuseTablesTest, TwoTensorsHaveNoTable) {
  ExpectUnchanged(FuseTables, R"(
    a: u8[4](0.05, 128) = input
    b: u8[4](0.05, 128) = input
    y = add a, b
    output y)");
}

TEST(Float16Test, ComputesBetweenCastsAndMovesAsItIs) {
  ExpectRewrite(ComputeFloat16InFloat32, R"(
    x: f16[2, 4] = input
    c: f16[4] = constant
    sum = add x, c
    y: f16[8] = reshape sum
    output y)",
                R"(
    x: f16[2, 4] = input
    wide: f32[2, 4] = cast x
    c: f32[4] = constant
    sum = add wide, c
    rounded: f16[2, 4] = cast sum
    y: f16[8] = reshape rounded
    output y)");
}

TEST(GraphTextTest, ReadsBackAsItself) {
  const std::string text = R"(t0: f32[batch, 8] = input
t1: f32[batch, 1] = reduce t0 kind=mean axes=[1]
t2: f32[8] = constant
t3: f32[batch, 8] = multiply_add t0, 0.5, t2 activation=relu
t4: i8[8*batch](0.5, -3) = convert t3
output t1, t4
)";
  EXPECT_EQ(GraphText(ParseGraph(text)), text);
}

TEST(GraphTextTest, StopsAtALimit) {
  Graph graph = ParseGraph("x: f32[" + std::string(100, 'n') + "] = input\n y = neg x\n output y");
  graph.nodes.resize(100'000, graph.nodes[0]);
  const std::string text = GraphText(graph);
  EXPECT_LT(text.size(), 3U << 20);
  EXPECT_THAT(text, testing::EndsWith("# The rest is left out.\n"));
}

}  // namespace
}  // namespace nnhal::driver
