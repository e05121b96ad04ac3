#include <gtest/gtest.h>

#include "driver/passes/graph_text.h"
#include "tests/driver/passes/fixture.h"
#include "tests/driver/passes/graph_parser.h"

namespace nnhal::driver {
namespace {

TEST(CompressionTest, AProductReadsTheStoredWeights) {
  for (const auto& [stored, decompress] : {std::pair{"i8[6, 8](0.5, 3)", "convert"},
                                           {"u4[6, 8](scales along 0)", "convert"},
                                           {"i2[6, 8](scales along 1 in blocks of 3)", "convert"},
                                           {"f16[6, 8]", "cast"},
                                           {"bf16[6, 8]", "cast"}}) {
    ExpectRewrite(FuseCompressedWeights,
                  Text(R"(
      x: f32[2, 3, 8] = input
      q: )",
                       stored, R"( = constant
      b: f32[6] = constant
      w: f32[6, 8] = )",
                       decompress, R"( q
      y = matmul x, w, b transpose_b=true activation=relu
      output y)"),
                  Text(R"(
      x: f32[2, 3, 8] = input
      q: )",
                       stored, R"( = constant
      b: f32[6] = constant
      y = compressed_matmul x, q, b transpose_b=true activation=relu
      output y)"));
  }
}

TEST(CompressionTest, ATableAndItsTransposeAreOneMatrixEvenWithOpenSizes) {
  ExpectRewrite(FuseCompressedWeights, R"(
    tokens: i32[seq] = input
    q: i8[10, 8](scales along 0) = constant
    w: f32[10, 8] = convert q
    x: f32[seq, 8] = gather w, tokens axis=0
    t = transpose w permutation=[1, 0]
    y = matmul x, t
    output y)",
                R"(
    tokens: i32[seq] = input
    q: i8[10, 8](scales along 0) = constant
    x: f32[seq, 8] = compressed_gather q, tokens
    r: i8[10, 8](scales along 0) = constant
    y = compressed_matmul x, r transpose_b=true
    output y)");
}

TEST(CompressionTest, ScalesFollowAReshape) {
  for (const auto& [stored, matrix] :
       {std::pair{"[6, 2, 4](scales along 0)", "(scales along 0)"},
        {"[12, 4](scales along 0)", "(scales along 1 in blocks of 4)"},
        {"[6, 2, 4](scales along 2 in blocks of 2)", "(scales along 1 in blocks of 2)"},
        {"[2, 3, 8](scales along 2 in blocks of 3)", "(scales along 1 in blocks of 3)"}}) {
    const std::string shape = std::string(stored).substr(0, std::string_view(stored).find('('));
    ExpectRewrite(FuseCompressedWeights,
                  Text(R"(
      x: f32[3, 8] = input
      q: i4)",
                       stored, R"( = constant
      w: f32)",
                       shape, R"( = convert q
      m: f32[6, 8] = reshape w
      y = matmul x, m transpose_b=true
      output y)"),
                  Text(R"(
      x: f32[3, 8] = input
      q: i4[6, 8])",
                       matrix, R"( = constant
      y = compressed_matmul x, q transpose_b=true
      output y)"));
  }
}

TEST(CompressionTest, ReadersShareScalesThatHaveMoved) {
  const Graph graph = Rewritten(FuseCompressedWeights, ParseGraph(R"(
    x: f32[3, 8] = input
    q: i8[1, 8, 8](scales along 1) = constant
    w: f32[1, 8, 8] = convert q
    y = matmul x, w transpose_b=true
    z = matmul y, w transpose_b=true
    output z)"));
  ASSERT_EQ(graph.nodes.size(), 2U);
  const ChannelQuantization* first = graph.tensors[graph.nodes[0].inputs[1]].channels();
  EXPECT_EQ(first->axis, 0);
  EXPECT_EQ(graph.tensors[graph.nodes[1].inputs[1]].channels(), first);
}

// A model may declare any result for a reshape whose shape only a run supplies.
TEST(CompressionTest, AReshapeThatCannotFitIsLeftForTheRun) {
  const Graph graph = Rewritten(FuseCompressedWeights, ParseGraph(R"(
    x: f32[3, 64] = input
    q: i8[4](0.5, 0) = constant
    w: f32[4] = convert q
    m: f32[64, 64] = reshape w
    y = matmul x, m
    output y)"));
  EXPECT_EQ(GraphText(graph), GraphText(ParseGraph(R"(
    x: f32[3, 64] = input
    w: f32[4] = constant
    m: f32[64, 64] = reshape w
    y = matmul x, m
    output y)")));
}

TEST(CompressionTest, WhatCannotBeFusedIsFolded) {
  const std::string folded = R"(
    x: f32[3, 8] = input
    w: f32[8, 6] = constant
    y = matmul x, w
    output y)";
  const auto graph = [](const char* weights) {
    return Text("x: f32[3, 8] = input\n", weights, "\ny = matmul x, w\noutput y");
  };
  for (const char* weights :
       {// Each step of the depth has a scale, or a block lies across columns.
        "q: i8[8, 6](scales along 0) = constant\nw: f32[8, 6] = convert q",
        "q: i4[8, 6](scales along 1 in blocks of 2) = constant\nw: f32[8, 6] = convert q",
        // The transposes are not those of this matrix.
        R"(q: i8[2, 4, 6](0.5, 0) = constant
              d: f32[2, 4, 6] = convert q
              t = transpose d permutation=[1, 0, 2]
              w: f32[8, 6] = reshape t)",
        R"(q: i8[12, 4](0.5, 0) = constant
              d: f32[12, 4] = convert q
              t = transpose d permutation=[1, 0]
              w: f32[8, 6] = reshape t)"}) {
    ExpectRewrite(FuseCompressedWeights, graph(weights), folded);
  }
  ExpectRewrite(FuseCompressedWeights,
                graph("q: i8[8, 6](0.5, 0) = constant\nw: f32[8, 6] = convert q"), folded,
                [](const Graph& /*graph*/, const Node& node) { return node.op == Op::kMatMul; });
}

TEST(CompressionTest, OnlyALargePointwiseConvolutionBecomesAProduct) {
  const auto convolution = [](int channels) {
    return Text(R"(
      x: f32[1, 1, 1, 1024] = input
      q: i8[)",
                channels, R"(, 1, 1, 1024](scales along 0) = constant
      b: f32[)",
                channels, R"(] = constant
      w: f32[)",
                channels, R"(, 1, 1, 1024] = convert q
      y: f32[1, 1, 1, )",
                channels, R"(] = convolution x, w, b
      output y)");
  };
  ExpectRewrite(FuseCompressedWeights, convolution(512), R"(
    x: f32[1, 1, 1, 1024] = input
    q: i8[512, 1024](scales along 0) = constant
    b: f32[512] = constant
    y = compressed_matmul x, q, b transpose_b=true
    output y)");
  ExpectRewrite(FuseCompressedWeights, convolution(4), R"(
    x: f32[1, 1, 1, 1024] = input
    w: f32[4, 1, 1, 1024] = constant
    b: f32[4] = constant
    y: f32[1, 1, 1, 4] = convolution x, w, b
    output y)");
}

TEST(CompressionTest, AFloat16ProductKeepsItsWeights) {
  ExpectRewrite(FuseFloat16Weights, R"(
    x: f16[3, 8] = input
    w: f16[8, 6] = constant
    b: f16[6] = constant
    y = matmul x, w, b
    output y)",
                R"(
    x: f16[3, 8] = input
    wide: f32[3, 8] = cast x
    w: f16[8, 6] = constant
    b: f32[6] = constant
    sum = compressed_matmul wide, w, b
    y: f16[3, 6] = cast sum
    output y)");
}

}  // namespace
}  // namespace nnhal::driver
