// An optional that is known to hold a value is that value.
#include "client/import/onnx/operators/control/family.h"

namespace nnhal::onnx {
namespace {

Result Element(NodeLowering& node) {
  if (!node.HasInput(0)) return Unsupported("an empty optional is not supported");
  node.YieldValue(0, node.InputValue(0));
  return OperandId();
}

Result HasElement(NodeLowering& node) { return Truth(node, node.HasInput(0)); }

constexpr OperatorRule kRules[] = {
    {"Optional", Element, 0, 1, "type"},
    {"OptionalGetElement", Element},
    {"OptionalHasElement", HasElement, 0, 1},
};

}  // namespace

std::span<const OperatorRule> OptionalRules() { return kRules; }

}  // namespace nnhal::onnx
