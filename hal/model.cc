#include "hal/model.h"

#include <ostream>

#include "hal/model/source_node.h"

namespace nnhal {

std::ostream& operator<<(std::ostream& stream, OperandLifetime lifetime) {
  constexpr const char* kNames[] = {
      "TEMPORARY_VARIABLE", "SUBGRAPH_INPUT", "SUBGRAPH_OUTPUT", "CONSTANT_COPY",
      "CONSTANT_POOL",      "NO_VALUE",       "SUBGRAPH"};
  const auto code = static_cast<int32_t>(lifetime);
  if (code < 0 || code >= std::ssize(kNames)) return stream << code;
  return stream << kNames[code];
}

std::string SubgraphLabel(int64_t index) {
  return index == kMainSubgraph ? "main subgraph" : Text("referenced subgraph ", index);
}

std::string OperationLabel(int32_t index, OperationType type) {
  return Text("operation ", index, " (", type, ")");
}

std::string OperationLabel(const Subgraph& subgraph, int32_t index) {
  const Operation& operation = subgraph.operations[index];
  return operation.source != nullptr ? operation.source->label
                                     : OperationLabel(index, operation.type);
}

const std::byte* ConstantData(const Model& model, const Operand& operand) {
  if (!IsConstant(operand.lifetime)) return nullptr;
  const std::byte* base = operand.lifetime == OperandLifetime::kConstantCopy
                              ? model.operand_values.data()
                              : model.pools[operand.location.pool_index]->data();
  return base + operand.location.offset;
}

}  // namespace nnhal
