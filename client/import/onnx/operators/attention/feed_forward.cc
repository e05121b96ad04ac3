// The products and activations that exporters fuse, mostly in the layers between attentions.
#include <algorithm>
#include <map>
#include <numeric>

#include "client/import/onnx/operators/attention/family.h"
#include "client/import/onnx/operators/math/products.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// Of the input, plus any bias.
template <bool kApproximate>
Result Gelu(NodeLowering& node) {
  return node.Apply(built_in::kGelu, {PlusInput(node, node.Input(0), 1), kApproximate});
}

Result QuickGelu(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const float alpha = node.Float("alpha", 1.702F);
  if (alpha == 1) return node.Apply(built_in::kSilu, {x});
  return node.Binary(kMul, x, node.Apply(kLogistic, {WithScalar(node, kMul, x, alpha)}));
}

Result BiasSplitGelu(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 3, 3));
  const OperandId x = PlusInput(node, node.Input(0), 1);
  const Size half = node.Combine(kDiv, shape[2], 2);
  const OperandId gate = node.Slice(x, 2, half, node.Combine(kSub, shape[2], half));
  return node.Binary(kMul, node.Slice(x, 2, 0, half),
                     node.Apply(built_in::kGelu, {gate, /*approximate=*/false}));
}

Result BiasAdd(NodeLowering& node) { return PlusInput(node, PlusInput(node, node.Input(0), 1), 2); }

Result FusedMatMul(NodeLowering& node) {
  // With that attribute, the first axis is that of the rows, and the batches follow.
  const auto factor = [&](size_t i, std::string_view attribute) -> Result {
    if (!node.Flag(attribute)) return node.Input(i);
    NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(i, 3));
    Dimensions order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    return node.Transpose(node.Input(i), order);
  };
  NNHAL_ASSIGN_OR_RETURN(const OperandId a, factor(0, "transBatchA"));
  NNHAL_ASSIGN_OR_RETURN(const OperandId b, factor(1, "transBatchB"));
  const OperandId product =
      MatMul(node, a, b, {.transpose_a = node.Flag("transA"), .transpose_b = node.Flag("transB")});
  const float alpha = node.Float("alpha", 1);
  return alpha == 1 ? product : WithScalar(node, kMul, product, alpha);
}

// The activation is one of the standard's operators, whose attributes have a prefix here.
Result FusedGemm(NodeLowering& node) {
  const Value product[] = {{Gemm(node, node.Input(0), node.Input(1), OptionalInput(node, 2))}};
  if (!node.Has("activation")) return product[0].operand;
  const Node activation = {
      .op_type = std::string(node.Choice(
          "activation", {"Celu", "Elu", "HardSigmoid", "LeakyRelu", "Relu", "Selu", "Sigmoid",
                         "Softplus", "Softsign", "Tanh", "ThresholdedRelu"}))};
  std::map<std::string_view, Attribute::Value> values;
  Attributes attributes;
  for (const std::string_view name : {"alpha", "beta", "gamma"}) {
    if (const std::string own = Text("activation_", name); node.Has(own)) {
      attributes[name] = &(values[name] = node.Float(own));
    }
  }
  NNHAL_RETURN_IF_ERROR(node.status());
  NodeLowering inner(node.scope(), activation, kNewestOpset, product, attributes, {});
  return FindRule(activation)->lower(inner);
}

// Each row goes through the matrices of the groups that it has chosen.
Result GroupedMatMul(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes input, node.InputShape(0, 2, 2));
  NNHAL_ASSIGN_OR_RETURN(const Sizes weights, node.InputShape(1, 3, 3));
  NNHAL_ASSIGN_OR_RETURN(const Sizes choices, node.InputShape(2, 2, 2));
  const ProductOptions options = {.transpose_b = node.Flag("transB")};
  const Size& rows = input[0];
  const Size& columns = weights[options.transpose_b ? 1 : 2];
  const OperandId groups = node.Input(2);
  OperandId y;
  if (const Size chosen = node.Product(choices, 0, 2);
      chosen.known() && chosen.value < weights[0].value) {
    y = MatMul(node, node.Reshape(node.Input(0), {rows, 1, 1, input[1]}),
               node.Gather(node.Input(1), 0, groups), options);
    y = node.Reshape(y, {rows, choices[1], columns});
  } else {
    // A copy of a matrix for each choice would cost more than all the products.
    const OperandId all = MatMul(node, node.Input(0), node.Input(1), options);
    const OperandInfo index = node.Encoding(groups);
    const OperandId firsts = node.Binary(kMul, groups, node.Vector({rows}, index.type));
    y = node.Gather(
        node.Reshape(all, {node.Combine(kMul, weights[0], rows), columns}), 0,
        node.Binary(kAdd, firsts, node.Reshape(node.Iota(rows, index.type), {rows, 1})));
  }
  return node.HasInput(3) ? node.Binary(kAdd, y, node.Gather(node.Input(3), 0, groups)) : y;
}

constexpr OperatorRule kRules[] = {
    {"GroupedMatMul", GroupedMatMul, 3, 1, "transB"},
    {"com.microsoft.BiasAdd", BiasAdd, 3},
    {"com.microsoft.BiasGelu", Gelu<false>, 2},
    {"com.microsoft.BiasSplitGelu", BiasSplitGelu, 2},
    {"com.microsoft.FastGelu", Gelu<true>, 1, 1},
    {"com.microsoft.FusedGemm", FusedGemm, 2, 1,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
    {"com.microsoft.FusedMatMul", FusedMatMul, 2, 0, "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.Gelu", Gelu<false>},
    {"com.microsoft.QuickGelu", QuickGelu, 1, 0, "alpha"},
};

}  // namespace

std::span<const OperatorRule> FeedForwardRules() { return kRules; }

}  // namespace nnhal::onnx
