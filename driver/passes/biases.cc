// Takes the addition of a constant row into the product before it, as that product's bias.

#include <utility>

#include "driver/passes/passes.h"
#include "hal/operations/general/matrix.h"

namespace nnhal::driver {

using namespace patterns;  // NOLINT(google-build-using-namespace)

// What is added to a product that has no weights may be attention's mask.
void FuseBiases(Rewriter& rewriter) {
  Capture result;
  Capture term;
  Capture bias;
  const Pattern product = OnlyUse(result & (Apply(Op::kMatMul, {Any(), Constant()}) |
                                            Apply(Op::kCompressedMatMul, {Any(), Any()})));
  const Pattern reshaped = product | OnlyUse(Apply(Op::kReshape, {product}));
  rewriter.Replace(Add(term & reshaped, Constant() & bias), [&](const Node& sum) {
    Node fused = *rewriter.Writer(*result);
    const int64_t columns = fused.Get<MatMulParameters>().columns;
    const auto ends_in_columns = [&](TensorId id) {
      return !rewriter.shape(id).empty() && rewriter.shape(id).back() == columns;
    };
    if (!IsFloat(rewriter.Output(sum).element) || !ends_in_columns(*term) ||
        !ends_in_columns(*bias) || rewriter.Count(*bias) != columns) {
      return kNoTensor;
    }
    fused.inputs.push_back(rewriter.Reshape(*bias, {columns}));
    fused.activation = sum.activation;
    fused.sent = nullptr;
    return rewriter.Emit(std::move(fused), rewriter.tensor(*result));
  });
}

}  // namespace nnhal::driver
