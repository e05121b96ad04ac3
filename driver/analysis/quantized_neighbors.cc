#include "driver/analysis/quantized_neighbors.h"

#include <ranges>

#include "driver/analysis/op_of.h"
#include "driver/passes/quantization.h"
#include "hal/base/checkpoint.h"

namespace nnhal::driver {
namespace {

const Operand* IfBytes(const Operand& operand) {
  return operand.type == spec::kQU8 || operand.type == spec::kQS8 ? &operand : nullptr;
}

bool ClampsOrRounds(Op op) {
  return op == Op::kClamp || op == Op::kMaximum || op == Op::kMinimum || op == Op::kDiv ||
         op == Op::kRound || op == Op::kMul;
}

}  // namespace

QuantizedNeighbors::QuantizedNeighbors(const Subgraph& subgraph, const Optimizations& wanted)
    : before_(subgraph.operands.size()), after_(subgraph.operands.size()) {
  if (!wanted.fuse_quantization) return;
  for (const Operation& operation : subgraph.operations) {
    Checkpoint(20);
    const Op op = OpOf(operation);
    if (op != Op::kConvert && !OnlyMoves(op)) continue;
    const int32_t input = operation.inputs[0];
    before_[operation.outputs[0]] =
        op == Op::kConvert ? IfBytes(subgraph.operands[input]) : before_[input];
  }
  for (const Operation& operation : std::views::reverse(subgraph.operations)) {
    Checkpoint(20);
    const Op op = OpOf(operation);
    if (op != Op::kConvert && !OnlyMoves(op) && !ClampsOrRounds(op)) continue;
    const int32_t output = operation.outputs[0];
    after_[operation.inputs[0]] =
        op == Op::kConvert ? IfBytes(subgraph.operands[output]) : after_[output];
  }
}

}  // namespace nnhal::driver
