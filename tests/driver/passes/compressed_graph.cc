#include "tests/driver/passes/compressed_graph.h"

#include <memory>
#include <ostream>
#include <random>

#include "hal/model/elements.h"
#include "hal/operations/general/matrix.h"
#include "tests/driver/passes/graph_parser.h"

namespace nnhal::driver {
namespace {

Quantization SeededQuantization(const Compression& compression, const Dimensions& shape,
                                int32_t column_axis, uint32_t seed) {
  const auto [element, block_size, has_zero_points] = compression;
  if (IsFloat(element)) return {};
  std::mt19937 random(seed);
  const ValueRange range = RangeOf(element);
  std::uniform_real_distribution<float> scales(0.25F / static_cast<float>(range.highest + 1),
                                               1 / static_cast<float>(range.highest + 1));
  std::uniform_int_distribution zero_points(static_cast<int32_t>(range.lowest),
                                            static_cast<int32_t>(range.highest));
  if (block_size == Compression::kOneScale)
    return {scales(random), has_zero_points ? zero_points(random) : 0};

  ChannelQuantization channels = {.axis = block_size > 0 ? 1 - column_axis : column_axis,
                                  .block_size = block_size};
  const int64_t blocks = block_size > 0 ? DivideRoundingUp(shape[1 - column_axis], block_size) : 1;
  for (int64_t i = 0; i < blocks * shape[column_axis]; ++i) {
    channels.scales.push_back(scales(random));
    if (has_zero_points) channels.zero_points.push_back(zero_points(random));
  }
  return {.channels = std::make_shared<const ChannelQuantization>(std::move(channels))};
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Compression& compression) {
  return stream << compression.element << ", block size " << compression.block_size
                << (compression.has_zero_points ? ", with zero points" : "");
}

Graph Compressed(Graph graph, const Compression& compression) {
  for (Node& node : graph.nodes) {
    const bool is_product = node.op == Op::kMatMul;
    if (!is_product && node.op != Op::kGather) continue;
    const TensorId id = node.inputs[is_product ? 1 : 0];
    Tensor& weights = graph.tensors[id];
    if (weights.constant == nullptr) continue;
    const bool is_transposed = !is_product || node.Get<MatMulParameters>().transpose_b;
    node.op = is_product ? Op::kCompressedMatMul : Op::kCompressedGather;
    weights.element = compression.element;
    weights.quantization =
        SeededQuantization(compression, weights.dimensions, is_transposed ? 0 : 1, id);
    weights.constant = SeededValues(weights, id);
  }
  return graph;
}

}  // namespace nnhal::driver
