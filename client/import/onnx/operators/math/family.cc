#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

template <OperationType kType>
Result Binary(NodeLowering& node) {
  return node.Binary(kType, node.Input(0), node.Input(1));
}

Result LeakyRelu(NodeLowering& node) {
  return WithScalar(node, kPrelu, node.Input(0), node.Float("alpha", 0.01F));
}

constexpr OperatorRule kRules[] = {
    {"Add", Binary<kAdd>, 2},
    {"LeakyRelu", LeakyRelu, 1, 0, "alpha"},
};

}  // namespace

Rules MathOperators() { return Join({kRules}); }

}  // namespace nnhal::onnx
