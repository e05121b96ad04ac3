#include "driver/compile/plan_size.h"

#include "driver/compile/work_size.h"
#include "hal/model/source_node.h"

namespace nnhal::driver {
namespace {

// Those of folded operations may be kept too.
int64_t SourceBytes(const Subgraph& subgraph) {
  int64_t bytes = 0;
  for (const Operation& operation : subgraph.operations) {
    if (operation.source == nullptr) continue;
    bytes +=
        sizeof(SourceNode) + operation.source->label.size() + operation.source->suspects.size();
  }
  return bytes;
}

int64_t EstimateBytes(const SubgraphFacts& facts, const SubgraphPart& part) {
  constexpr int64_t kBytesPerOperand = 384;
  constexpr int64_t kBytesPerOperation = 1024;
  constexpr int64_t kBytesPerInput = 128;
  int64_t bytes = kBytesPerOperand * std::ssize(facts.operands);
  for (const int32_t index : part.operations) {
    if (facts.operations[index].state == OperationState::kFolded) continue;
    const Operation& operation = facts.subgraph().operations[index];
    bytes += kBytesPerOperation + kBytesPerInput * std::ssize(operation.inputs) +
             EstimateWideBytes(operation.inputs.size() + operation.outputs.size());
  }
  return bytes;
}

}  // namespace

int64_t EstimatePlanBytes(const ModelFacts& facts) {
  int64_t bytes = EstimateBytes(*facts.main, AllOf(facts.main->subgraph())) +
                  SourceBytes(facts.main->subgraph());
  for (const auto& subgraph : facts.referenced) {
    bytes +=
        EstimateBytes(*subgraph, AllOf(subgraph->subgraph())) + SourceBytes(subgraph->subgraph());
  }
  for (const auto& loop : facts.loops) {
    if (!loop->rewrite) continue;
    const SubgraphFacts& body = *facts.referenced[loop->body];
    bytes += EstimateBytes(body, loop->rewrite->hoisted) +
             EstimateBytes(body, loop->rewrite->pass) + loop->rewrite->formulas.byte_size();
  }
  return bytes;
}

}  // namespace nnhal::driver
