// Recognizes layer and RMS normalization. With r as rsqrt(variance + epsilon), exporters write:
//
//   direct      (x - mean) * r
//   expanded    x * r - mean * r
//   with gains  x * s + (biases - mean * s), where s = r * gains
//
// and they reshape the statistics of the rows on the way. A product or a sum can only gain elements
// by broadcasting. So if the result has as many as x, every step has kept the rows apart.

#include "hal/operations/general/normalization.h"

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "driver/passes/passes.h"
#include "hal/operations/general/reduction.h"

namespace nnhal::driver {
namespace {

using namespace patterns;  // NOLINT(google-build-using-namespace)

class NormMatcher {
 public:
  NormMatcher(Rewriter& rewriter, Op op) : rewriter_(rewriter), op_(op) {}

  void Run() {
    if (!rewriter_.MayHave(Op::kReduce)) return;
    const Pattern x = Reshaped(x_, 1);
    const Pattern mean = RowMean(x);
    const Pattern centered = op_ == Op::kRmsNorm ? x : Reshaped(Sub(x, Column(mean)), 1);
    Pattern variance = RowMean(Square(centered));
    if (op_ == Op::kLayerNorm) {
      for (const Pattern& y : {x, centered}) {
        variance = variance | Reshaped(Sub(RowMean(Square(y)), Reshaped(Square(RowMean(y)))));
      }
    }
    const Pattern padded = Reshaped(Add(variance, Scalar() & epsilon_));
    const Pattern root = Reshaped(Apply(Op::kSqrt, {padded}) | Pow(padded, 0.5));
    const Pattern r =
        Reshaped(Apply(Op::kRsqrt, {padded}) | Div(Scalar(1), root) | Pow(padded, -0.5));
    const Pattern s = Mul(Column(r), Row(gains_));

    Pattern norm = Mul(centered, Column(r) | s) | Div(centered, Column(root));
    if (op_ == Op::kLayerNorm) {
      const Pattern shift = Reshaped(Mul(r, mean));
      const Pattern negated_mean = Reshaped(Negated(mean));
      const Pattern biased =
          Sub(Row(biases_), Mul(Column(mean), s)) | Add(Mul(Column(negated_mean), s), Row(biases_));
      norm = norm |
             Add(Mul(x, Column(r)), Column(Reshaped(Negated(shift) | Mul(r, negated_mean)))) |
             Sub(Mul(x, Column(r)), Column(shift)) | Add(Mul(x, s), biased);
    }
    rewriter_.Replace(norm, [&](const Node& node) {
      const double epsilon = *rewriter_.ScalarValue(*epsilon_);
      return epsilon >= 0 ? Emit(node, {*x_, *gains_, *biases_}, NormParameters{epsilon})
                          : kNoTensor;
    });
    TakeGainsAndBiases();
  }

 private:
  int64_t Columns() const { return rewriter_.shape(*x_).empty() ? 1 : rewriter_.shape(*x_).back(); }

  // The mean of each row of `rows`, in any shape.
  Pattern RowMean(const Pattern& rows) const {
    const auto reduces = [&](Reduction kind) {
      return Apply(Op::kReduce, {Reshaped(rows, 1)}) & Where([this, kind](TensorId id) {
               const Node& node = *rewriter_.Writer(id);
               const auto& reduction = node.Get<ReductionParameters>();
               const Dimensions& shape = rewriter_.shape(node.inputs[0]);
               for (size_t axis = 0; axis < shape.size(); ++axis) {
                 if (reduction.axes[axis] != (axis + 1 == shape.size()) && shape[axis] != 1)
                   return false;
               }
               return reduction.kind == kind;
             });
    };
    const auto columns_to = [this](int power) {
      return Where([this, power](TensorId id) {
        return !IsOpen(Columns()) &&
               rewriter_.ScalarValue(id) == static_cast<float>(std::pow(Columns(), power));
      });
    };
    const Pattern sum = Reshaped(reduces(Reduction::kSum));
    return Reshaped(reduces(Reduction::kMean) | Mul(sum, columns_to(-1)) | Div(sum, columns_to(1)));
  }

  // A statistic in the shape that broadcasts along the rows.
  Pattern Column(const Pattern& statistic) const {
    return Where([this](TensorId id) {
             return rewriter_.shape(id).empty() || rewriter_.shape(id).back() == 1;
           }) &
           statistic;
  }

  // A tensor with one row. Emit checks its length.
  Pattern Row(Capture& row) const {
    return Where([this](TensorId id) {
             return !rewriter_.shape(id).empty() &&
                    rewriter_.Count(id) == rewriter_.shape(id).back();
           }) &
           row;
  }

  // A norm that is there already, times gains or plus biases.
  void TakeGainsAndBiases() {
    if (!rewriter_.MayHave(op_)) return;
    const Pattern norm =
        OnlyUse(x_) & Where([this](TensorId id) { return rewriter_.Writer(id, op_) != nullptr; });
    rewriter_.Replace(Mul(norm, Row(gains_)) | Add(norm, Row(biases_)), [&](const Node& node) {
      const Node& before = *rewriter_.Writer(*x_);
      if (before.inputs[2] != kNoTensor || (gains_ && before.inputs[1] != kNoTensor))
        return kNoTensor;
      return Emit(node, {before.inputs[0], gains_ ? *gains_ : before.inputs[1], *biases_},
                  before.Get<NormParameters>());
    });
  }

  TensorId Emit(const Node& root, std::vector<TensorId> inputs, NormParameters parameters) {
    const Tensor& output = rewriter_.Output(root);
    const Dimensions& shape = rewriter_.shape(inputs[0]);
    if (root.activation != Activation::kNone || !IsFloat(output.element) || shape.empty() ||
        rewriter_.Count(root.outputs[0]) != rewriter_.Count(inputs[0]) ||
        output.dimensions.back() != shape.back()) {
      return kNoTensor;
    }
    inputs[0] = rewriter_.Reshape(inputs[0], output.dimensions);
    for (TensorId& row : std::span(inputs).subspan(1)) {
      if (row == kNoTensor) continue;
      if (rewriter_.Count(row) != shape.back()) return kNoTensor;
      row = rewriter_.Reshape(row, {shape.back()});
    }
    return rewriter_.Emit({.op = op_, .inputs = std::move(inputs), .parameters = parameters},
                          output);
  }

  Rewriter& rewriter_;
  const Op op_;
  Capture x_;
  Capture epsilon_;
  Capture gains_;
  Capture biases_;
};

}  // namespace

void FuseLayerNorm(Rewriter& rewriter) { NormMatcher(rewriter, Op::kLayerNorm).Run(); }
void FuseRmsNorm(Rewriter& rewriter) { NormMatcher(rewriter, Op::kRmsNorm).Run(); }

}  // namespace nnhal::driver
