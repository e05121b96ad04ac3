// Computes float16 nodes in float32. Each result is still rounded to float16, as the model says.

#include <algorithm>
#include <utility>

#include "driver/passes/passes.h"

namespace nnhal::driver {
namespace {

bool Computes(Op op) {
  if (op == Op::kCast || op == Op::kConvert || op == Op::kSelect) return false;
  return IsElementwise(op) || (op >= Op::kMatMul && op <= Op::kRotary);
}

}  // namespace

void ComputeFloat16InFloat32(Rewriter& rewriter) {
  const auto is_half = [&](TensorId id) {
    return id != kNoTensor && rewriter.tensor(id).element == ElementType::kFloat16;
  };
  rewriter.ReplaceEach([&](const Node& node) {
    if (!Computes(node.op) || std::ranges::none_of(node.inputs, is_half)) return kNoTensor;
    Node wide = node;
    for (TensorId& id : wide.inputs) {
      if (is_half(id)) id = rewriter.Cast(id, ElementType::kFloat32);
    }
    wide.sent = nullptr;
    TensorType output = rewriter.Output(node);
    if (is_half(node.outputs[0])) output.element = ElementType::kFloat32;
    return rewriter.Cast(rewriter.Emit(std::move(wide), output), rewriter.Output(node).element);
  });
}

}  // namespace nnhal::driver
