// Builds the subgraphs of cases with several operations.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/vts/harness/value.h"

namespace nnhal::vts {

// Operands are named by their index.
class GraphBuilder {
 public:
  // An input or a constant, as `value` says.
  int32_t Add(const Value& value);
  int32_t Temporary(const OperandInfo& info);
  int32_t Output(const Value& expected);
  int32_t Reference(int32_t subgraph);

  void Apply(OperationType type, const std::vector<int32_t>& inputs,
             const std::vector<int32_t>& outputs);

  const TestSubgraph& graph() const { return graph_; }

 private:
  int32_t Append(TestOperand operand, OperandLifetime lifetime);

  TestSubgraph graph_;
};

// A model needs an input, so if all of `inputs` are constant, the first is given at run time.
// Compressed weights cannot be, so they get an input that nothing reads.
TestSubgraph SingleOperation(OperationType type, const Values& inputs, const Values& outputs);

}  // namespace nnhal::vts
