// The passes that join elementwise nodes to their neighbors.

#include "hal/operations/general/activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "driver/passes/passes.h"

namespace nnhal::driver {
namespace {

using namespace patterns;  // NOLINT(google-build-using-namespace)

// Recurrent operations take an activation too, but theirs also feeds the next time step.
bool EndsInActivation(const Node& node) {
  using enum Op;
  constexpr Op kOps[] = {kAdd,
                         kSub,
                         kMul,
                         kDiv,
                         kMultiplyAdd,
                         kConvolution,
                         kTransposedConvolution,
                         kPool,
                         kCompressedMatMul};
  return std::ranges::count(kOps, node.op) > 0 || (node.op == kMatMul && node.inputs.size() > 2);
}

// A float result with no activation, which may give way to one compound node.
Pattern PlainFloat(const Rewriter& rewriter) {
  return Where([&rewriter](TensorId id) {
    return IsFloat(rewriter.tensor(id).element) &&
           rewriter.Writer(id)->activation == Activation::kNone;
  });
}

}  // namespace

void FuseActivations(Rewriter& rewriter) {
  Capture x;
  rewriter.Replace(Apply(Op::kClamp, {OnlyUse(x)}), [&](const Node& clamp) {
    const Node* producer = rewriter.Writer(*x);
    const Tensor& output = rewriter.Output(clamp);
    if (producer == nullptr || !EndsInActivation(*producer) ||
        !SameEncoding(rewriter.tensor(*x), output) ||
        !(IsFloat(output.element) || output.is_quantized())) {
      return kNoTensor;
    }
    Node fused = *producer;
    fused.activation = clamp.activation;
    return rewriter.Emit(std::move(fused), output);
  });
}

void FuseSilu(Rewriter& rewriter) {
  Capture x;
  rewriter.Replace(Mul(x, OnlyUse(Logistic(x))) & PlainFloat(rewriter),
                   [&](const Node& /*product*/) { return rewriter.Elementwise(Op::kSilu, {*x}); });
}

// x * (1 + erf(x / sqrt(2))) / 2, or the same with the tanh of a cubic in place of erf.
void FuseGelu(Rewriter& rewriter) {
  if (!rewriter.MayHave(Op::kErf) && !rewriter.MayHave(Op::kTanh)) return;
  constexpr double kCubic = 0.044715;
  const double slope = std::sqrt(2 / std::numbers::pi);
  Capture x;
  Capture tanh;
  const Pattern cubic_term = Mul(Pow(x, 3), Scalar(kCubic)) | Mul(Square(x), x, Scalar(kCubic)) |
                             Mul(Mul(x, x, Scalar(kCubic)), x);
  const Pattern cubic = Mul(Add(x, cubic_term), Scalar(slope)) |
                        Mul(Add(Scalar(1), Mul(x, x, Scalar(kCubic))), x, Scalar(slope));
  const Pattern gate = Add(Scalar(1), Apply(Op::kErf, {Times(x, 1 / std::numbers::sqrt2)}) |
                                          (tanh & Apply(Op::kTanh, {cubic})));
  const Pattern gelu =
      Mul(gate, x, Scalar(0.5)) | Div(Mul(gate, x), Scalar(2)) | Mul(gate, Div(x, Scalar(2)));
  rewriter.Replace(gelu & PlainFloat(rewriter), [&](const Node& /*product*/) {
    return rewriter.Emit(
        {.op = Op::kGelu, .inputs = {*x}, .parameters = GeluParameters{static_cast<bool>(tanh)}},
        rewriter.tensor(*x));
  });
}

// What is left of a batch normalization that follows no convolution.
void FuseMultiplyAdd(Rewriter& rewriter) {
  Capture a;
  Capture b;
  Capture c;
  rewriter.Replace(Add(OnlyUse(Mul(a, b)), Constant() & c), [&](const Node& sum) {
    if (!IsFloat(rewriter.Output(sum).element)) return kNoTensor;
    return rewriter.Emit(
        {.op = Op::kMultiplyAdd, .inputs = {*a, *b, *c}, .activation = sum.activation},
        rewriter.Output(sum));
  });
}

}  // namespace nnhal::driver
