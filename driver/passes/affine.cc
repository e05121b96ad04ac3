// Folds a scale or a shift of each channel into the weights of the convolution before it. That is
// what becomes of a batch normalization.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "driver/passes/passes.h"
#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"
#include "hal/operations/general/convolution.h"

namespace nnhal::driver {
namespace {

using namespace patterns;  // NOLINT(google-build-using-namespace)

constexpr ElementType kFloat = ElementType::kFloat32;

// Whether the node is an NHWC convolution of float32 with constant weights.
bool HasWeights(const Rewriter& rewriter, const Node* layer) {
  if (layer == nullptr ||
      (layer->op != Op::kConvolution && layer->op != Op::kTransposedConvolution)) {
    return false;
  }
  const Window& window = layer->op == Op::kConvolution
                             ? layer->Get<ConvolutionParameters>().window
                             : layer->Get<TransposeConvolutionParameters>().forward;
  const auto is_constant = [&](TensorId id) {
    const Tensor& tensor = rewriter.tensor(id);
    return tensor.constant != nullptr && tensor.element == kFloat &&
           !HasOpenSize(tensor.dimensions);
  };
  return window.input.layout == Layout::kNhwc && is_constant(layer->inputs[1]) &&
         is_constant(layer->inputs[2]);
}

// `constant` after `change` of each element with its channel's entry of `row`, which may have just
// one for all. The elements of a channel come `run` at a time.
template <typename Change>
TensorId Changed(Rewriter& rewriter, TensorId constant, int64_t run, const Tensor& row,
                 const Change& change) {
  const Tensor& old = rewriter.tensor(constant);
  const int64_t entries = row.element_count();
  return rewriter.NewConstant(old, [&](std::byte* bytes) {
    int64_t entry = 0;
    for (int64_t first = 0; first < old.element_count(); first += run) {
      const float value = LoadAs<float>(row.constant.get(), entry);
      if (++entry == entries) entry = 0;
      ForEachChunk(run, 1, [&](int64_t begin, int64_t end) {
        for (int64_t i = first + begin; i < first + end; ++i) {
          StoreAs<float>(bytes, i, change(LoadAs<float>(old.constant.get(), i), value));
        }
      });
    }
  });
}

// Weights that are scaled far might overflow, or lose digits, where the results would not.
bool AreModerate(const Tensor& factors, bool may_be_zero) {
  for (int64_t i = 0; i < factors.element_count(); ++i) {
    Checkpoint(1);
    const float size = std::abs(LoadAs<float>(factors.constant.get(), i));
    const bool is_moderate = size <= 0x1p32F && (may_be_zero || size >= 0x1p-32F);
    if (!is_moderate) return false;
  }
  return true;
}

}  // namespace

void FoldIntoConvolutions(Rewriter& rewriter) {
  if (!rewriter.MayHave(Op::kConvolution) && !rewriter.MayHave(Op::kTransposedConvolution)) return;
  Capture result;
  Capture constant;
  const Pattern x = OnlyUse(result) &
                    Where([&](TensorId id) { return HasWeights(rewriter, rewriter.Writer(id)); });
  const Pattern c = Constant() & constant;
  rewriter.Replace(Add(x, c) | Sub(x, c) | Mul(x, c) | Div(x, c), [&](const Node& node) {
    Node layer = *rewriter.Writer(*result);
    const Tensor& row = rewriter.tensor(*constant);
    const int64_t channels = rewriter.shape(*result).back();
    const int64_t entries = rewriter.Count(*constant);
    if (rewriter.Output(node).dimensions != rewriter.shape(*result) ||
        (entries != 1 && (entries != channels || row.dimensions.back() != channels))) {
      return kNoTensor;
    }
    const auto change = [op = node.op](float a, float b) {
      if (op == Op::kAdd || op == Op::kSub) return op == Op::kAdd ? a + b : a - b;
      return op == Op::kMul ? a * b : a / b;
    };
    if (node.op == Op::kMul || node.op == Op::kDiv) {
      const TensorId filter = layer.inputs[1];
      if (rewriter.reads(filter) > 1 || !AreModerate(row, node.op == Op::kMul)) return kNoTensor;
      const bool has_outputs_last =
          layer.op == Op::kConvolution &&
          layer.Get<ConvolutionParameters>().filter_layout == FilterLayout::kOutputsLast;
      const int64_t run = has_outputs_last ? 1 : rewriter.Count(filter) / channels;
      layer.inputs[1] = Changed(rewriter, filter, run, row, change);
    }
    layer.inputs[2] = Changed(rewriter, layer.inputs[2], 1, row, change);
    if (std::ranges::count(layer.inputs, kNoTensor) > 0) return kNoTensor;
    layer.activation = node.activation;
    layer.sent = nullptr;
    return rewriter.Emit(std::move(layer), rewriter.Output(node));
  });
}

}  // namespace nnhal::driver
