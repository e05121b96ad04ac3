// Spells out the compound operations that a backend lacks.

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "driver/passes/passes.h"
#include "hal/operations/general/activations.h"
#include "hal/operations/general/attention.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/matrix.h"
#include "hal/operations/general/normalization.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal::driver {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The parts of a 16-bit node work in float32, since a square or a score could overflow.
class Decomposer {
 public:
  Decomposer(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter),
        node_(node),
        inputs_(node.inputs),
        element_(rewriter.Output(node).element == ElementType::kFloat64 ? ElementType::kFloat64
                                                                        : ElementType::kFloat32) {
    for (TensorId& id : inputs_) {
      if (id != kNoTensor) id = rewriter.Cast(id, element_);
    }
  }

  TensorId Run() { return rewriter_.Cast(Parts(), rewriter_.Output(node_).element); }

 private:
  TensorId Parts() {
    const TensorId x = inputs_[0];
    switch (node_.op) {
      case Op::kSilu:
        return Mul(x, rewriter_.Elementwise(Op::kLogistic, {x}));
      case Op::kGelu:
        return Gelu(x);
      case Op::kLayerNorm:
        return Norm(rewriter_.Elementwise(Op::kSub, {x, RowReduction(Reduction::kMean, x)}));
      case Op::kRmsNorm:
        return Norm(x);
      case Op::kAttention:
        return Attention();
      default:
        return Rotary(x);
    }
  }

  TensorId Scalar(double value) { return rewriter_.Scalar(element_, value); }
  TensorId Add(TensorId a, TensorId b) { return rewriter_.Elementwise(Op::kAdd, {a, b}); }
  TensorId Mul(TensorId a, TensorId b) { return rewriter_.Elementwise(Op::kMul, {a, b}); }

  TensorId RowReduction(Reduction kind, TensorId x) {
    TensorType type = rewriter_.tensor(x);
    ReductionParameters reduction = {kind};
    reduction.axes[type.rank() - 1] = true;
    type.dimensions.back() = 1;
    return rewriter_.Emit({.op = Op::kReduce, .inputs = {x}, .parameters = reduction}, type);
  }

  TensorId Gelu(TensorId x) {
    TensorId gate = kNoTensor;
    if (node_.Get<GeluParameters>().approximate) {
      const TensorId term = Mul(Mul(Mul(x, x), x), Scalar(0.044715));
      const TensorId cubic = Add(x, term);
      gate =
          rewriter_.Elementwise(Op::kTanh, {Mul(cubic, Scalar(std::sqrt(2 / std::numbers::pi)))});
    } else {
      gate = rewriter_.Elementwise(Op::kErf, {Mul(x, Scalar(1 / std::numbers::sqrt2))});
    }
    const TensorId share = Mul(Add(gate, Scalar(1)), Scalar(0.5));
    return Mul(x, share);
  }

  TensorId Norm(TensorId centered) {
    const TensorId variance = RowReduction(Reduction::kMean, Mul(centered, centered));
    const TensorId padded = Add(variance, Scalar(node_.Get<NormParameters>().epsilon));
    TensorId result = Mul(centered, rewriter_.Elementwise(Op::kRsqrt, {padded}));
    if (inputs_[1] != kNoTensor) result = Mul(result, inputs_[1]);
    return inputs_[2] != kNoTensor ? Add(result, inputs_[2]) : result;
  }

  TensorId Attention() {
    using enum AttentionParameters::Input;
    const auto& attention = node_.Get<AttentionParameters>();
    const Dimensions& batches = attention.batches;
    const auto multiply = [&](TensorId a, TensorId b, int64_t depth, int64_t columns,
                              bool transpose_b) {
      TensorType type = {element_, batches};
      type.dimensions.insert(type.dimensions.end(), {attention.queries, columns});
      return rewriter_.Emit(
          {.op = Op::kMatMul,
           .inputs = {a, b},
           .parameters = MatMulParameters{batches, batches, batches, attention.queries, depth,
                                          columns, false, transpose_b},
           .work = node_.work / 2},
          type);
    };
    TensorId scores = multiply(inputs_[kQueries], inputs_[kKeys], attention.depth, attention.keys,
                               !attention.transposed_keys);
    SoftmaxParameters softmax = {static_cast<int>(batches.size()) + 1, attention.scale};
    if (inputs_[kMask] != kNoTensor) {
      scores = Add(Mul(scores, Scalar(std::exchange(softmax.beta, 1))), inputs_[kMask]);
    }
    TensorId weights = rewriter_.Emit(
        {.op = Op::kSoftmax, .inputs = {scores}, .parameters = softmax}, rewriter_.tensor(scores));
    if (attention.zeroes_masked_rows) {
      const TensorId is_out =
          rewriter_.Emit({.op = Op::kEqual, .inputs = {scores, Scalar(-kInfinity)}},
                         {ElementType::kBool, rewriter_.shape(scores)});
      weights = rewriter_.Elementwise(Op::kSelect,
                                      {RowReduction(Reduction::kAll, is_out), Scalar(0), weights});
    }
    return multiply(weights, inputs_[kValues], attention.keys, attention.value_depth,
                    attention.transposed_values);
  }

  TensorId Rotary(TensorId x) {
    const Tensor& whole = rewriter_.tensor(x);
    SliceParameters slice = {Dimensions(whole.rank(), 0), Dimensions(whole.rank(), 1),
                             whole.dimensions};
    slice.size.back() /= 2;
    const auto half = [&](int which) {
      slice.begin.back() = which * slice.size.back();
      return rewriter_.Emit({.op = Op::kSlice, .inputs = {x}, .parameters = slice},
                            whole.WithShape(slice.size));
    };
    const TensorId rotated =
        rewriter_.Emit({.op = Op::kConcat,
                        .inputs = {rewriter_.Elementwise(Op::kNeg, {half(1)}), half(0)},
                        .parameters = JoinParameters{whole.rank() - 1}},
                       whole);
    const TensorId along = Mul(x, inputs_[1]);
    return Add(along, Mul(rotated, inputs_[2]));
  }

  Rewriter& rewriter_;
  const Node& node_;
  std::vector<TensorId> inputs_;
  const ElementType element_;
};

}  // namespace

void Decompose(Rewriter& rewriter) {
  rewriter.ReplaceEach([&](const Node& node) {
    if (!HasDecomposition(node.op) || !IsFloat(rewriter.Output(node).element) ||
        rewriter.Supports(node))
      return kNoTensor;
    return Decomposer(rewriter, node).Run();
  });
}

}  // namespace nnhal::driver
