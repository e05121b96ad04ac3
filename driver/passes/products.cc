// Joins the products that project one input several ways, such as to queries, keys and values.

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "driver/passes/passes.h"
#include "hal/base/checkpoint.h"
#include "hal/operations/general/compressed.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/matrix.h"

namespace nnhal::driver {
namespace {

// How many of a node's first inputs a backend that asks for this pass reads through a slice.
size_t CountStridedInputs(Op op) {
  if (op == Op::kAttention) return 3;
  return op == Op::kTranspose || op == Op::kRotary ? 1 : 0;
}

// Their bits must need no shifting. And one scale must not become more bytes of scales and zero
// points than the weights have, which no budget would count.
bool CanJoinCompressed(const Tensor& weights, const MatMulParameters& product) {
  const int64_t width = BitWidth(weights.element);
  const int64_t stretch = product.transpose_b ? weights.element_count() : product.columns;
  return stretch * width % 8 == 0 && (weights.scale() == 0 || product.depth * width >= 64);
}

int32_t BlockSizeOf(const Tensor& weights) {
  return weights.channels() != nullptr ? weights.channels()->block_size : 0;
}

// For compressed weights side by side. One scale for all becomes one for each column.
Quantization JoinQuantization(const std::vector<CompressedMatrix>& parts, int32_t block_size) {
  const bool is_transposed = parts[0].is_transposed();
  const int32_t column_axis = is_transposed ? 0 : 1;
  const int64_t blocks = parts[0].blocks();
  int64_t columns = 0;
  for (const CompressedMatrix& part : parts) columns += part.columns();
  ChannelQuantization joined = {.scales = std::vector<float>(columns * blocks),
                                .axis = block_size > 0 ? 1 - column_axis : column_axis,
                                .zero_points = std::vector<int32_t>(columns * blocks),
                                .block_size = block_size};
  int64_t column = 0;
  for (const CompressedMatrix& part : parts) {
    for (int64_t i = 0; i < part.columns(); ++i, ++column) {
      Checkpoint(10 * blocks);
      for (int64_t block = 0; block < blocks; ++block) {
        const int64_t place = is_transposed ? column * blocks + block : block * columns + column;
        joined.scales[place] = part.Scale(block, i);
        joined.zero_points[place] = part.ZeroPoint(block, i);
      }
    }
  }
  if (std::ranges::all_of(joined.zero_points, [](int32_t zero) { return zero == 0; }))
    joined.zero_points = std::vector<int32_t>();
  return {.channels = std::make_shared<const ChannelQuantization>(std::move(joined))};
}

class ProductJoiner {
 public:
  explicit ProductJoiner(Rewriter& rewriter) : rewriter_(rewriter) {}

  void Run() {
    ForEachNode([&](const Node& node) { CountReads(node); });
    ForEachNode([&](const Node& node) {
      if (CanJoin(node)) families_[KeyOf(node)].push_back(node);
    });
    rewriter_.ReplaceEach([&](const Node& node) { return Replace(node); });
  }

 private:
  // The input before any reshapes, how it is multiplied, and the weights' elements and blocks.
  using Key = std::tuple<TensorId, int64_t, bool, ElementType, int32_t>;
  using Family = std::vector<Node>;  // In order.

  static int64_t ColumnsOf(const Node& node) { return node.Get<MatMulParameters>().columns; }
  static TensorId BiasOf(const Node& node) {
    return node.inputs.size() > 2 ? node.inputs[2] : kNoTensor;
  }

  void ForEachNode(absl::FunctionRef<void(const Node&)> visit) {
    rewriter_.ReplaceEach([&](const Node& node) {
      visit(node);
      return kNoTensor;
    });
  }

  void CountReads(const Node& node) {
    for (const TensorId id : node.inputs) {
      if (id != kNoTensor) ++reads_of_bytes_[rewriter_.tensor(id).constant.get()];
    }
    for (size_t i = 0; i < CountStridedInputs(node.op); ++i) {
      for (TensorId id = node.inputs[i]; rewriter_.reads(id) == 1;) {
        read_with_strides_.insert(id);
        const Node* reshape = rewriter_.Writer(id, Op::kReshape);
        if (reshape == nullptr) break;
        id = reshape->inputs[0];
      }
    }
  }

  // Weights that another node reads too would be held twice.
  bool CanJoin(const Node& node) const {
    const bool is_compressed = node.op == Op::kCompressedMatMul;
    if ((node.op != Op::kMatMul && !is_compressed) || !read_with_strides_.contains(node.outputs[0]))
      return false;
    const auto& product = node.Get<MatMulParameters>();
    const Tensor& output = rewriter_.Output(node);
    const Tensor& weights = rewriter_.tensor(node.inputs[1]);
    const auto is_plain_constant = [&](TensorId id) {
      return id == kNoTensor || (rewriter_.tensor(id).constant != nullptr &&
                                 rewriter_.tensor(id).IsPlain(output.element));
    };
    return IsFloat(output.element) && rewriter_.tensor(node.inputs[0]).IsPlain(output.element) &&
           (is_compressed ? CanJoinCompressed(weights, product)
                          : is_plain_constant(node.inputs[1])) &&
           is_plain_constant(BiasOf(node)) && reads_of_bytes_.at(weights.constant.get()) == 1 &&
           node.activation == Activation::kNone && !product.transpose_a &&
           weights.element_count() == product.depth * product.columns && output.rank() > 0 &&
           output.dimensions.back() == product.columns;
  }

  Key KeyOf(const Node& node) const {
    TensorId input = node.inputs[0];
    if (const Node* reshape = rewriter_.Writer(input, Op::kReshape)) input = reshape->inputs[0];
    const auto& product = node.Get<MatMulParameters>();
    const Tensor& weights = rewriter_.tensor(node.inputs[1]);
    return {input, product.depth, product.transpose_b, weights.element, BlockSizeOf(weights)};
  }

  TensorId Replace(const Node& node) {
    if (!CanJoin(node)) return kNoTensor;
    const auto found = families_.find(KeyOf(node));
    if (found == families_.end() || found->second.size() < 2) return kNoTensor;
    const Family& family = found->second;
    int64_t first_column = 0;
    for (const Node& member : family) {
      if (member.outputs == node.outputs) break;
      first_column += ColumnsOf(member);
    }
    const TensorId joined = first_column == 0 ? EmitJoined(family) : FindJoined(family);
    if (joined == kNoTensor) return kNoTensor;
    const Tensor& whole = rewriter_.tensor(joined);
    SliceParameters slice = {Dimensions(whole.rank(), 0), Dimensions(whole.rank(), 1),
                             whole.dimensions};
    slice.begin.back() = first_column;
    slice.size.back() = ColumnsOf(node);
    return rewriter_.Emit({.op = Op::kSlice, .inputs = {joined}, .parameters = slice},
                          whole.WithShape(slice.size));
  }

  // kNoTensor if the backend did not take it.
  TensorId FindJoined(const Family& family) const {
    const Node* slice = rewriter_.Writer(family[0].outputs[0], Op::kSlice);
    return slice != nullptr ? slice->inputs[0] : kNoTensor;
  }

  // kNoTensor if they are beyond the budget.
  TensorId JoinWeights(const Family& family) {
    const auto& product = family[0].Get<MatMulParameters>();
    std::vector<TensorId> parts;
    for (const Node& member : family) {
      const Tensor& weights = rewriter_.tensor(member.inputs[1]);
      Dimensions shape = {product.depth, ColumnsOf(member)};
      if (product.transpose_b) std::ranges::reverse(shape);
      parts.push_back(rewriter_.AddTensor({{weights.element, shape}, weights.constant}));
    }
    const TensorId plain = rewriter_.JoinConstants(parts, product.transpose_b ? 0 : 1);
    const Tensor& first = rewriter_.tensor(family[0].inputs[1]);
    if (plain == kNoTensor || !first.is_quantized()) return plain;

    std::vector<CompressedMatrix> matrices;
    for (const Node& member : family)
      matrices.emplace_back(rewriter_.tensor(member.inputs[1]), product.transpose_b);
    Tensor quantized = rewriter_.tensor(plain);
    quantized.quantization = JoinQuantization(matrices, BlockSizeOf(first));
    return rewriter_.AddTensor(std::move(quantized));
  }

  TensorId EmitJoined(const Family& family) {
    MatMulParameters product = family[0].Get<MatMulParameters>();
    TensorType output = rewriter_.Output(family[0]);
    std::vector<TensorId> biases;
    Node joined = {.op = family[0].op};
    product.columns = 0;
    for (const Node& member : family) {
      const int64_t columns = ColumnsOf(member);
      biases.push_back(BiasOf(member) != kNoTensor ? rewriter_.Reshape(BiasOf(member), {columns})
                                                   : rewriter_.Zeros({output.element, {columns}}));
      product.columns += columns;
      joined.work += member.work;
      std::ranges::copy(member.source_operations, std::back_inserter(joined.source_operations));
    }
    joined.inputs = {family[0].inputs[0], JoinWeights(family)};
    if (std::ranges::any_of(family, [](const Node& node) { return BiasOf(node) != kNoTensor; }))
      joined.inputs.push_back(rewriter_.JoinConstants(biases, 0));
    if (std::ranges::count(joined.inputs, kNoTensor) > 0) return kNoTensor;
    joined.parameters = product;
    output.dimensions.back() = product.columns;
    return rewriter_.Emit(std::move(joined), std::move(output));
  }

  Rewriter& rewriter_;
  std::map<const std::byte*, int> reads_of_bytes_;
  std::set<TensorId> read_with_strides_;  // By their only reader, perhaps after reshapes.
  std::map<Key, Family> families_;
};

}  // namespace

void JoinProducts(Rewriter& rewriter) {
  if (rewriter.MayHave(Op::kMatMul) || rewriter.MayHave(Op::kCompressedMatMul))
    ProductJoiner(rewriter).Run();
}

}  // namespace nnhal::driver
