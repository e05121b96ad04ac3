// The passes that leave a graph with less to do.

#include <any>
#include <cmath>
#include <utility>

#include "driver/passes/passes.h"
#include "hal/operations/general/normalization.h"
#include "hal/operations/general/rearrangement.h"

namespace nnhal::driver {
namespace {

using namespace patterns;  // NOLINT(google-build-using-namespace)

TensorId SimplifyTranspose(Rewriter& rewriter, const Node& node) {
  TensorId x = node.inputs[0];
  Dimensions permutation = node.Get<TransposeParameters>().permutation;
  if (const Node* earlier = rewriter.Writer(x, Op::kTranspose)) {
    const Dimensions both = Permuted(earlier->Get<TransposeParameters>().permutation, permutation);
    if (rewriter.reads(x) == 1 || MovesNothing(rewriter.shape(earlier->inputs[0]), both)) {
      x = earlier->inputs[0];
      permutation = both;
    }
  }
  if (MovesNothing(rewriter.shape(x), permutation)) return x;
  return x != node.inputs[0] ? rewriter.Transpose(x, permutation) : kNoTensor;
}

// A tensor that repeats one element gives way to that, where another input has the whole shape.
TensorId DropFills(Rewriter& rewriter, const Node& node) {
  if (!rewriter.MayHave(Op::kTile) && !rewriter.MayHave(Op::kFill)) return kNoTensor;
  const Tensor& output = rewriter.Output(node);
  std::vector<TensorId> inputs = node.inputs;
  for (TensorId& id : inputs) {
    const Node* fill = rewriter.Writer(id);
    if (fill != nullptr && (fill->op == Op::kTile || fill->op == Op::kFill) &&
        rewriter.Count(fill->inputs[0]) == 1 &&
        rewriter.tensor(fill->inputs[0]).rank() <= output.rank() &&
        SameEncoding(rewriter.tensor(fill->inputs[0]), rewriter.tensor(id))) {
      id = fill->inputs[0];
    }
  }
  const auto is_whole = [&](TensorId id) { return rewriter.shape(id) == output.dimensions; };
  if (inputs == node.inputs || std::ranges::none_of(inputs, is_whole)) return kNoTensor;
  Node simpler = node;
  simpler.inputs = std::move(inputs);
  simpler.sent = nullptr;
  return rewriter.Emit(std::move(simpler), output);
}

TensorId SimplifyNode(Rewriter& rewriter, const Node& node) {
  if (node.inputs.empty() || node.inputs[0] == kNoTensor) return kNoTensor;
  const TensorId x = node.inputs[0];
  const Tensor& output = rewriter.Output(node);
  const bool keeps_type = SameEncoding(rewriter.tensor(x), output);
  switch (node.op) {
    case Op::kTranspose:
      return SimplifyTranspose(rewriter, node);
    case Op::kReshape:
      if (const Node* earlier = rewriter.Writer(x, Op::kReshape)) return earlier->inputs[0];
      return rewriter.shape(x) == output.dimensions ? x : kNoTensor;
    case Op::kCast:
      return keeps_type ? x : kNoTensor;
    case Op::kPad:
    case Op::kTile:
    case Op::kConcat:
      return keeps_type && rewriter.shape(x) == output.dimensions &&
                     (node.op != Op::kConcat || node.inputs.size() == 1)
                 ? x
                 : kNoTensor;
    default:
      return IsElementwise(node.op) && !IsUnary(node.op) ? DropFills(rewriter, node) : kNoTensor;
  }
}

// A function goes ahead of a reshape, where it may join the layer before, and the reshape may meet
// another.
TensorId MoveAheadOfReshape(Rewriter& rewriter, const Node& node) {
  if (!IsUnary(node.op) || rewriter.reads(node.inputs[0]) != 1) return kNoTensor;
  const Node* reshape = rewriter.Writer(node.inputs[0], Op::kReshape);
  if (reshape == nullptr) return kNoTensor;
  Node moved = node;
  moved.inputs = reshape->inputs;
  return rewriter.Emit(std::move(moved),
                       rewriter.Output(node).WithShape(rewriter.shape(reshape->inputs[0])));
}

}  // namespace

void Simplify(Rewriter& rewriter) {
  const auto simplify = [&](const Node& node) { return SimplifyNode(rewriter, node); };
  rewriter.ReplaceEach(simplify);
  if (!rewriter.MayHave(Op::kReshape) && !rewriter.MayHave(Op::kTranspose)) return;
  rewriter.ReplaceEach([&](const Node& node) { return MoveAheadOfReshape(rewriter, node); });
  rewriter.ReplaceEach(simplify);
}

void FuseSoftmaxScale(Rewriter& rewriter) {
  Capture x;
  Capture factor;
  rewriter.Replace(Apply(Op::kSoftmax, {OnlyUse(Mul(x, Scalar() & factor))}),
                   [&](const Node& node) {
                     Node softmax = node;
                     double& beta = std::any_cast<SoftmaxParameters&>(softmax.parameters).beta;
                     beta *= *rewriter.ScalarValue(*factor);
                     if (beta <= 0 || !std::isnormal(static_cast<float>(beta)) ||
                         rewriter.shape(*x) != rewriter.shape(node.inputs[0])) {
                       return kNoTensor;
                     }
                     softmax.inputs = {*x};
                     softmax.sent = nullptr;
                     return rewriter.Emit(std::move(softmax), rewriter.Output(node));
                   });
}

}  // namespace nnhal::driver
