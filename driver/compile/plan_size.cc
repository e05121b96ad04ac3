#include "driver/compile/plan_size.h"

#include <algorithm>

namespace nnhal::driver {
namespace {

int64_t EstimateBytes(const SubgraphFacts& facts, const SubgraphPart& part) {
  constexpr int64_t kBytesPerOperand = 512;
  constexpr int64_t kBytesPerOperation = 1024;
  const bool widens = facts.context->backend.info().optimizations.float16_as_float32;
  int64_t bytes = kBytesPerOperand * std::ssize(facts.operands);
  const auto add = [&](int32_t operand) {
    const KnownOperand& tensor = facts.operands[operand].tensor;
    const bool is_widened = widens && tensor.type == OperandType::kTensorFloat16;
    bytes += sizeof(tensor) +
             (tensor.constant != nullptr ? tensor.byte_size() * (is_widened ? 2 : 1) : 0);
  };
  for (const int32_t index : part.operations) {
    if (facts.operations[index].state == OperationState::kFolded) continue;
    bytes += kBytesPerOperation;
    std::ranges::for_each(facts.subgraph().operations[index].inputs, add);
  }
  std::ranges::for_each(part.outputs, add);
  return bytes;
}

}  // namespace

int64_t EstimatePlanBytes(const ModelFacts& facts) {
  int64_t bytes = EstimateBytes(*facts.main, AllOf(facts.main->subgraph())) +
                  std::ssize(facts.main->model->operand_values);
  for (const auto& subgraph : facts.referenced)
    bytes += EstimateBytes(*subgraph, AllOf(subgraph->subgraph()));
  for (const auto& loop : facts.loops) {
    if (!loop->rewrite) continue;
    const SubgraphFacts& body = *facts.referenced[loop->body];
    bytes += EstimateBytes(body, loop->rewrite->hoisted) +
             EstimateBytes(body, loop->rewrite->pass) + loop->rewrite->formulas.byte_size();
  }
  return bytes;
}

}  // namespace nnhal::driver
