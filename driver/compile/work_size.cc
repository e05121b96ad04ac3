#include "driver/compile/work_size.h"

#include <algorithm>

namespace nnhal::driver {

int64_t EstimateWorkBytes(const Model& model) {
  constexpr int64_t kBytesPerOperand = 768;
  constexpr int64_t kBytesPerOperation = 1024;
  constexpr int64_t kBytesPerInput = 64;
  int64_t bytes = std::ssize(model.operand_values);
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    const Subgraph& subgraph = SubgraphAt(model, index);
    bytes += kBytesPerOperand * std::ssize(subgraph.operands);
    for (const Operation& operation : subgraph.operations) {
      bytes += kBytesPerOperation + kBytesPerInput * std::ssize(operation.inputs) +
               EstimateWideBytes(operation.inputs.size() + operation.outputs.size());
    }
  }
  return bytes;
}

int64_t EstimateWideBytes(size_t arguments) {
  constexpr int64_t kOrdinaryArguments = 16;
  constexpr int64_t kBytesPerArgument = 512;
  return kBytesPerArgument *
         std::max<int64_t>(static_cast<int64_t>(arguments) - kOrdinaryArguments, 0);
}

int64_t EstimateRunBytes(const ModelPlan& plan) {
  constexpr int64_t kCoveredBytes = 16 << 10;
  const auto bytes_of = [](const SubgraphPlan& subgraph) {
    constexpr int64_t kBytesPerOperand = 16;
    constexpr int64_t kBytesPerValue = 512;
    return kBytesPerOperand * static_cast<int64_t>(subgraph.operands.operand_count()) +
           kBytesPerValue * std::ssize(subgraph.operands.entries());
  };
  int64_t bytes = bytes_of(plan.main);
  for (const SubgraphPlan& subgraph : plan.referenced) bytes += bytes_of(subgraph);
  return std::max<int64_t>(bytes - kCoveredBytes, 0);
}

}  // namespace nnhal::driver
