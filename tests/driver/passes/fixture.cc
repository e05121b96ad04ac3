#include "tests/driver/passes/fixture.h"

#include <gtest/gtest.h>

#include <cmath>

#include "driver/passes/evaluate.h"
#include "driver/passes/graph_text.h"
#include "hal/limits.h"
#include "hal/model/elements.h"
#include "tests/driver/passes/graph_parser.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::driver {
namespace {

std::vector<std::vector<std::byte>> Results(Graph graph) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    Tensor& input = graph.tensors[graph.inputs[i]];
    input.constant = SeededValues(input, 1000 + i);
  }
  graph.inputs.clear();
  std::vector<std::vector<std::byte>> results;
  results.reserve(graph.outputs.size());
  for (const TensorId id : graph.outputs) results.emplace_back(graph.tensors[id].byte_size());
  const std::vector<std::span<std::byte>> places(results.begin(), results.end());
  EXPECT_EQ(Evaluate(graph, *reference::CreateBackend(), places), absl::OkStatus());
  return results;
}

}  // namespace

EagerBackend::EagerBackend(Filter takes)
    : takes_(std::move(takes)), reference_(reference::CreateBackend()), info_(reference_->info()) {
  using enum Op;
  info_.optimizations = {
      .fold_constants = true,
      .fuse_activations = true,
      .simplify = true,
      .channels_last = true,
      .fuse_quantization = true,
      .join_products = true,
      .float16_as_float32 = true,
      .pad_in_convolutions = true,
      .pad_in_pools = true,
      .compounds = {kGelu, kSilu, kMultiplyAdd, kTable, kLayerNorm, kRmsNorm, kAttention, kRotary},
      .remove_dead_nodes = true,
      .reuse_arena = true};
}

absl::Status EagerBackend::Supports(const Graph& graph, const Node& node) const {
  return !takes_ || takes_(graph, node) ? absl::OkStatus() : Unsupported("it was told not to");
}

bool IsSimple(const Graph& /*graph*/, const Node& node) { return !HasDecomposition(node.op); }

Graph Rewritten(Pass* pass, Graph graph, const EagerBackend::Filter& takes) {
  EagerBackend backend(takes);
  {
    Rewriter rewriter(graph, {backend, &backend, kMaxFoldedBytes});
    pass(rewriter);
  }
  return graph;
}

void ExpectSameResults(const Graph& original, const Graph& rewritten, double tolerance) {
  ASSERT_EQ(rewritten.outputs, original.outputs);
  const auto expected = Results(original);
  const auto actual = Results(rewritten);
  for (size_t output = 0; output < expected.size(); ++output) {
    const Tensor& type = original.tensors[original.outputs[output]];
    for (int64_t i = 0; i < type.element_count(); ++i) {
      const double want = LoadElement(type.element, expected[output].data(), i);
      const double got = LoadElement(type.element, actual[output].data(), i);
      if (got == want || (std::isnan(got) && std::isnan(want))) continue;
      ASSERT_NEAR(got, want, type.is_quantized() ? 1 : tolerance * (1 + std::abs(want)))
          << "output " << output << ", element " << i << " of\n"
          << GraphText(original) << "as\n"
          << GraphText(rewritten);
    }
  }
}

void ExpectRewrite(Pass* pass, const std::string& before, const std::string& after,
                   const EagerBackend::Filter& takes) {
  const Graph original = ParseGraph(before);
  const Graph rewritten = Rewritten(pass, original, takes);
  EXPECT_EQ(GraphText(rewritten), GraphText(ParseGraph(after)));
  if (original.sizes == nullptr) ExpectSameResults(original, rewritten);
}

}  // namespace nnhal::driver
