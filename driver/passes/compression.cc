// Lets products and lookups read compressed weights as they are stored.
#include "driver/passes/compression.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "driver/passes/passes.h"
#include "hal/operations/general/convolution.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/matrix.h"
#include "hal/operations/general/rearrangement.h"

namespace nnhal::driver {
namespace {

// A convolution with fewer weights gains more from being fused with its neighbors than from
// staying small.
constexpr int64_t kLeastConvolutionWeights = 1 << 19;

// Scales that a reshape has given another axis or block size. All readers share one copy.
using MovedScales = std::map<std::tuple<const ChannelQuantization*, int32_t, int32_t>,
                             std::shared_ptr<const ChannelQuantization>>;

// If a run supplies the shape of a reshape, its result has only been declared, and may not fit.
bool HaveEqualCounts(const Tensor& a, const Tensor& b) {
  return !HasOpenSize(a.dimensions) && !HasOpenSize(b.dimensions) &&
         a.element_count() == b.element_count();
}

// A transpose that rotates the axes swaps those of a matrix. This gives the length of that matrix's
// rows, which is 0 if nothing moves.
std::optional<int64_t> TransposedLength(const Dimensions& shape, Dimensions permutation) {
  permutation.erase(
      std::ranges::remove(permutation, 1, [&](int64_t i) { return shape[i]; }).begin(),
      permutation.end());
  if (std::ranges::is_sorted(permutation)) return 0;
  const int64_t length = ElementCount(std::span(shape).subspan(permutation.front()));
  std::ranges::rotate(permutation, std::ranges::min_element(permutation));
  return std::ranges::is_sorted(permutation) ? std::optional(length) : std::nullopt;
}

// The same constant as a matrix, if that can have the same list of scales.
std::optional<Tensor> AsMatrix(const Tensor& constant, int64_t rows, int64_t length,
                               MovedScales& moved) {
  Tensor matrix = {constant.WithShape({rows, length}), constant.constant};
  const ChannelQuantization* channels = constant.channels();
  if (channels == nullptr) return matrix;
  const std::span<const int64_t> shape = constant.dimensions;
  const int64_t size = shape[channels->axis];
  const int64_t inner = ElementCount(shape.subspan(channels->axis + 1));
  const bool is_outermost = ElementCount(shape.first(channels->axis)) == 1;

  int32_t axis = 1;
  int32_t block_size = channels->block_size;
  if (is_outermost && inner == length) {
    axis = 0;
  } else if (inner == 1 && size == length) {
    axis = 1;
  } else if (block_size == 0 && is_outermost && length % inner == 0) {
    block_size = static_cast<int32_t>(inner);  // Each channel becomes a block.
  } else if (block_size == 0 || inner > 1 || size % block_size != 0 || length % block_size != 0) {
    return std::nullopt;
  }
  if (axis != channels->axis || block_size != channels->block_size) {
    std::shared_ptr<const ChannelQuantization>& copy = moved[{channels, axis, block_size}];
    if (copy == nullptr) {
      copy = std::make_shared<const ChannelQuantization>(
          ChannelQuantization{channels->scales, axis, channels->zero_points, block_size});
    }
    matrix.quantization.channels = copy;
  }
  return matrix;
}

// The weights of a compressed operation, or kNoTensor if it cannot have their scales.
TensorId AddWeights(Rewriter& rewriter, const Tensor& constant, int64_t depth, int64_t columns,
                    bool is_transposed, MovedScales& moved) {
  std::optional<Tensor> matrix = is_transposed ? AsMatrix(constant, columns, depth, moved)
                                               : AsMatrix(constant, depth, columns, moved);
  if (!matrix) return kNoTensor;
  if (const ChannelQuantization* channels = matrix->channels()) {
    const bool is_along_depth = channels->axis == (is_transposed ? 1 : 0);
    if (is_along_depth != (channels->block_size > 0)) return kNoTensor;
  }
  return rewriter.AddTensor(*std::move(matrix));
}

// Emits `compressed` in the place of `node`. It computes in float32, between casts if need be.
TensorId EmitInFloat32(Rewriter& rewriter, const Node& node, Node compressed) {
  const Tensor& output = rewriter.Output(node);
  compressed.activation = node.activation;
  compressed.work = node.work;
  compressed.source_name = node.source_name;
  return rewriter.Cast(
      rewriter.Emit(std::move(compressed), {ElementType::kFloat32, output.dimensions}),
      output.element);
}

// What a node computes, if that is one product with all of its second input.
std::optional<MatMulParameters> ProductOf(const Rewriter& rewriter, const Node& node) {
  if (node.op == Op::kMatMul) {
    const auto& product = node.Get<MatMulParameters>();
    const Dimensions& weights = rewriter.shape(node.inputs[1]);
    if (product.transpose_a || HasOpenSize(weights) || ElementCount(product.b_batches) != 1) {
      return std::nullopt;
    }
    SizeTable& sizes = rewriter.sizes();
    return MatMulParameters{.rows = sizes.Multiply(sizes.Product(product.batches), product.rows),
                            .depth = ElementCount(weights) / product.columns,
                            .columns = product.columns,
                            .transpose_b = product.transpose_b};
  }
  if (node.op != Op::kConvolution) return std::nullopt;
  const auto& convolution = node.Get<ConvolutionParameters>();
  const auto& [y, x, input, output] = convolution.window;
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.pad_after == 0;
  };
  const Dimensions& filter = rewriter.shape(node.inputs[1]);
  if (convolution.depth || convolution.groups != 1 || input.layout != Layout::kNhwc ||
      convolution.filter_layout != FilterLayout::kOutputsFirst || !is_pointwise(y) ||
      !is_pointwise(x) || HasOpenSize(filter) || ElementCount(filter) < kLeastConvolutionWeights) {
    return std::nullopt;
  }
  return MatMulParameters{
      .rows = rewriter.sizes().Product(Dimensions{input.batches, input.height, input.width}),
      .depth = filter.back(),
      .columns = filter.front(),
      .transpose_b = true};
}

TensorId FuseProduct(Rewriter& rewriter, const Node& node, const Origin& origin,
                     MovedScales& moved) {
  std::optional<MatMulParameters> product = ProductOf(rewriter, node);
  if (!product || !origin.Adapt(*product)) return kNoTensor;
  const TensorId weights = AddWeights(rewriter, *origin.constant, product->depth, product->columns,
                                      product->transpose_b, moved);
  if (weights == kNoTensor) return kNoTensor;
  Node compressed = {.op = Op::kCompressedMatMul,
                     .inputs = {rewriter.Cast(node.inputs[0], ElementType::kFloat32), weights},
                     .parameters = *product};
  if (node.inputs.size() > 2 && node.inputs[2] != kNoTensor) {
    compressed.inputs.push_back(rewriter.Cast(node.inputs[2], ElementType::kFloat32));
  }
  return EmitInFloat32(rewriter, node, std::move(compressed));
}

TensorId FuseLookup(Rewriter& rewriter, const Node& node, const Origin& origin,
                    MovedScales& moved) {
  const Tensor& table = rewriter.tensor(node.inputs[0]);
  if (node.Get<GatherParameters>().axis != 0 || origin.transposed_length > 0 ||
      HasOpenSize(table.dimensions)) {
    return kNoTensor;
  }
  const int64_t entries = table.dimensions[0];
  const TensorId weights = AddWeights(rewriter, *origin.constant, table.element_count() / entries,
                                      entries, /*is_transposed=*/true, moved);
  if (weights == kNoTensor) return kNoTensor;
  return EmitInFloat32(rewriter, node,
                       {.op = Op::kCompressedGather, .inputs = {weights, node.inputs[1]}});
}

TensorId Fuse(Rewriter& rewriter, const Node& node, MovedScales& moved) {
  const bool is_lookup = node.op == Op::kGather;
  if (!is_lookup && node.op != Op::kMatMul && node.op != Op::kConvolution) return kNoTensor;
  const std::optional<Origin> origin = FindOrigin(rewriter, node.inputs[is_lookup ? 0 : 1]);
  return origin ? (is_lookup ? FuseLookup : FuseProduct)(rewriter, node, *origin, moved)
                : kNoTensor;
}

// The analysis leaves only what it expects to fuse. Where it was wrong, as when a backend refuses
// for one shape what it took for another, runs should not decompress the weights each time.
TensorId Fold(Rewriter& rewriter, const Node& node) {
  if (node.inputs.size() != 1 || node.inputs[0] == kNoTensor) return kNoTensor;
  const Tensor& input = rewriter.tensor(node.inputs[0]);
  const Tensor& output = rewriter.Output(node);
  const bool moves_floats = (node.op == Op::kReshape || node.op == Op::kTranspose) &&
                            input.constant != nullptr && IsFloat(input.element) &&
                            HaveEqualCounts(input, output);
  if (!moves_floats && !Decompresses(node, input, output)) return kNoTensor;
  const TensorId result =
      node.op == Op::kReshape ? node.inputs[0] : rewriter.EmitOrFold(node, output);
  return rewriter.tensor(result).constant != nullptr ? result : kNoTensor;
}

}  // namespace

bool Decompresses(const Node& node, const Tensor& input, const Tensor& output) {
  using enum ElementType;
  if (input.constant == nullptr || input.rank() == 0 || input.element_count() == 0) return false;
  if (node.op == Op::kCast) {
    return (input.element == kFloat16 || input.element == kBfloat16) && output.element == kFloat32;
  }
  return node.op == Op::kConvert && input.is_quantized() && BitWidth(input.element) <= 8 &&
         (output.element == kFloat32 || output.element == kFloat16);
}

bool Origin::Adapt(MatMulParameters& product) const {
  if (transposed_length == 0) return true;
  if (transposed_length != (product.transpose_b ? product.columns : product.depth)) return false;
  product.transpose_b = !product.transpose_b;
  return true;
}

std::optional<Origin> FindOrigin(const Rewriter& rewriter, TensorId id) {
  int64_t transposed_length = 0;
  for (int i = 0; i < kLongestWeightChain; ++i) {
    const Node* node = rewriter.Writer(id);
    if (node == nullptr || node->inputs.size() != 1) break;
    const Tensor& input = rewriter.tensor(node->inputs[0]);
    if (!HaveEqualCounts(input, rewriter.tensor(id))) break;
    if (Decompresses(*node, input, rewriter.tensor(id))) return Origin{&input, transposed_length};
    if (node->op == Op::kTranspose) {
      const std::optional<int64_t> length =
          TransposedLength(input.dimensions, node->Get<TransposeParameters>().permutation);
      if (!length || (*length > 0 && transposed_length > 0)) break;
      transposed_length += *length;
    } else if (node->op != Op::kReshape) {
      break;
    }
    id = node->inputs[0];
  }
  return std::nullopt;
}

void FuseCompressedWeights(Rewriter& rewriter) {
  MovedScales moved;
  rewriter.ReplaceEach([&](const Node& node) { return Fuse(rewriter, node, moved); });
  FoldCompressedWeights(rewriter);
}

void FoldCompressedWeights(Rewriter& rewriter) {
  rewriter.ReplaceEach([&](const Node& node) { return Fold(rewriter, node); });
}

void FuseFloat16Weights(Rewriter& rewriter) {
  MovedScales none;
  rewriter.ReplaceEach([&](const Node& node) {
    if (node.op != Op::kMatMul && node.op != Op::kConvolution) return kNoTensor;
    const Tensor& weights = rewriter.tensor(node.inputs[1]);
    return weights.constant != nullptr && weights.element == ElementType::kFloat16
               ? FuseProduct(rewriter, node, {&weights}, none)
               : kNoTensor;
  });
}

}  // namespace nnhal::driver
