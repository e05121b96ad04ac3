#include "hal/model/source_node.h"

#include <algorithm>

namespace nnhal {

std::string FaultLabel(const SourceNode& node) {
  return node.suspects.empty() ? node.label : node.label + " cannot take " + node.suspects;
}

std::string FaultLabel(const Subgraph& subgraph, int32_t operation) {
  const auto& source = subgraph.operations[operation].source;
  return source != nullptr ? FaultLabel(*source) : OperationLabel(subgraph, operation);
}

std::string SubgraphContext(const Subgraph& subgraph, int64_t index) {
  const auto has_source = [](const Operation& operation) { return operation.source != nullptr; };
  return std::ranges::any_of(subgraph.operations, has_source) ? "" : SubgraphLabel(index);
}

}  // namespace nnhal
