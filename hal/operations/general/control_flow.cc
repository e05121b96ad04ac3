// IF and WHILE. The validator checks their subgraphs, and the driver runs them.
#include "hal/operations/families.h"

namespace nnhal {

OperationFamily ControlFlowOperations() {
  const auto subgraph = [](std::string_view name) { return Data(name, OperandType::kSubgraph); };
  constexpr Port kValues = Data("values", AnyType{}).Repeated();
  constexpr Port kResults = Data("results", AnyType{}).Repeated();
  return {
      {.type = OperationType::kIf,
       .name = "IF",
       .op = Op::kIf,
       .signatures = {{{Data("condition", OperandType::kTensorBool8).Rank(0, 1), subgraph("then"),
                        subgraph("else"), kValues},
                       {kResults}}}},
      {.type = OperationType::kWhile,
       .name = "WHILE",
       .op = Op::kWhile,
       .signatures = {{{subgraph("condition"), subgraph("body"), kValues}, {kResults}}}},
  };
}

}  // namespace nnhal
