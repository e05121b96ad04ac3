#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "driver/passes/graph_text.h"
#include "tests/driver/passes/compressed_graph.h"
#include "tests/driver/passes/fixture.h"
#include "tests/driver/passes/graph_parser.h"

namespace nnhal::driver {
namespace {

constexpr char kProjections[] = R"(
    x: f32[5, 8] = input
    wq: f32[4, 8] = constant
    bq: f32[4] = constant
    wk: f32[4, 8] = constant
    wv: f32[6, 8] = constant
    bv: f32[6] = constant
    q = matmul x, wq, bq transpose_b=true
    k = matmul x, wk transpose_b=true
    v = matmul x, wv, bv transpose_b=true
    y: f32[5, 6] = attention q, k, v, _
    output y)";

std::string Changed(const std::string& from, const std::string& to) {
  return absl::StrReplaceAll(kProjections, {{from, to}});
}

int64_t CountProducts(const std::string& text) {
  const Graph original = ParseGraph(text);
  const Graph joined = Rewritten(JoinProducts, original);
  ExpectSameResults(original, joined);
  return std::ranges::count(joined.nodes, Op::kMatMul, &Node::op);
}

TEST(JoinProductsTest, QueriesKeysAndValuesWithAndWithoutBiases) {
  ExpectRewrite(JoinProducts, kProjections, R"(
    x: f32[5, 8] = input
    w: f32[14, 8] = constant
    b: f32[14] = constant
    all = matmul x, w, b transpose_b=true
    q: f32[5, 4] = slice all begin=[0, 0]
    k: f32[5, 4] = slice all begin=[0, 4]
    v: f32[5, 6] = slice all begin=[0, 8]
    y: f32[5, 6] = attention q, k, v, _
    output y)");
}

TEST(JoinProductsTest, WeightsByRowsAndReshapesOnBothSides) {
  EXPECT_EQ(CountProducts(R"(
    x: f32[1, 5, 8] = input
    wa: f32[8, 4] = constant
    wb: f32[8, 6] = constant
    rows: f32[5, 8] = reshape x
    a = matmul rows, wa
    same_rows: f32[5, 8] = reshape x
    b = matmul same_rows, wb
    heads: f32[5, 2, 3] = reshape b
    y = transpose a permutation=[1, 0]
    z = transpose heads permutation=[1, 0, 2]
    output y, z)"),
            1);
}

TEST(JoinProductsTest, CompressedWeightsStayCompressed) {
  using enum ElementType;
  const std::string by_steps = absl::StrReplaceAll(
      kProjections, {{"[4, 8]", "[8, 4]"}, {"[6, 8]", "[8, 6]"}, {" transpose_b=true", ""}});
  const auto count_products = [](const std::string& text, const Compression& compression) {
    SCOPED_TRACE(compression);
    const Graph original = Compressed(ParseGraph(text), compression);
    const Graph joined = Rewritten(JoinProducts, original);
    ExpectSameResults(original, joined);
    return std::ranges::count(joined.nodes, Op::kCompressedMatMul, &Node::op);
  };
  for (const Compression& compression :
       {Compression{kFloat16}, Compression{kInt8},
        Compression{kUint8, Compression::kOneScale, true}, Compression{kUint4, 3, true}}) {
    EXPECT_EQ(count_products(kProjections, compression), 1);
    EXPECT_EQ(count_products(by_steps, compression), 1);
  }
  EXPECT_EQ(count_products(kProjections, {kInt2, 4}), 1);
  EXPECT_EQ(count_products(by_steps, {kInt2, 4}), 2);  // A row of the values ends within a byte.
  EXPECT_EQ(count_products(kProjections, {kInt2, Compression::kOneScale}), 3);
}

TEST(JoinProductsTest, LeavesAProductWhoseSliceWouldBeCopied) {
  EXPECT_EQ(CountProducts(Changed("output y", "output y, v")), 2);
  EXPECT_EQ(CountProducts(Changed("y: f32[5, 6] = attention q, k, v",
                                  "a = abs q\nb = abs k\ny: f32[5, 6] = attention a, b, v")),
            3);
}

TEST(JoinProductsTest, LeavesWeightsThatItWouldHoldTwiceOrThatChange) {
  EXPECT_EQ(CountProducts(Changed("output y", "z = abs wv\noutput y, z")), 2);
  EXPECT_EQ(CountProducts(Changed("x, wk", "x, wq")), 3);
  EXPECT_EQ(CountProducts(Changed("[4, 8] = constant", "[4, 8] = input")), 3);
  EXPECT_EQ(CountProducts(Changed("bv: f32[6] = constant", "bv: f32[6] = input")), 2);
  EXPECT_EQ(CountProducts(Changed("x, wk", "x, wk activation=relu")), 2);
}

TEST(JoinProductsTest, NeedsABudgetAndABackendThatTakesTheResult) {
  const auto is_narrow = [](const Graph& graph, const Node& node) {
    return graph.tensors[node.outputs[0]].dimensions.back() < 10;
  };
  ExpectUnchanged(JoinProducts, kProjections, is_narrow);

  Graph graph = ParseGraph(kProjections);
  const EagerBackend backend;
  Optimize(graph, {.backend = backend, .constant_budget = 400});
  EXPECT_EQ(GraphText(graph), GraphText(ParseGraph(kProjections)));
}

}  // namespace
}  // namespace nnhal::driver
