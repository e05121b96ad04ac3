// Reads ONNX Runtime's graph into the form that the importer lowers.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/onnx/source.h"
#include "client/integrations/onnxruntime/api.h"

namespace nnhal::provider {

using ValueInfos = std::unordered_map<std::string, onnx::ValueInfo>;  // By name.

// It borrows from the OrtGraph, which lasts for one call from ONNX Runtime.
struct HostGraph {
  // Its initializers are the constants that its nodes read, those of outer graphs included. One
  // that a caller may override is a value like any other. It lists no inputs.
  onnx::Source source;

  std::vector<const OrtNode*> handles;   // For each of its nodes.
  ValueInfos values;                     // All that the nodes read and write.
  std::vector<std::string> inner_parts;  // Those that are in its subgraphs.
};

// The parts that have been made of subgraphs, by the OperatorName of the nodes that stand for them.
using InnerParts = std::map<std::string, std::shared_ptr<const onnx::Source>>;

// In the subgraphs of its nodes, each of `inner_parts` becomes its own nodes again.
absl::StatusOr<HostGraph> ReadHostGraph(const OrtGraph* graph, const InnerParts& inner_parts);

// Without its attributes.
absl::StatusOr<onnx::Node> ReadOutline(const OrtNode* handle);

// With the names of their attributes.
absl::StatusOr<std::vector<std::pair<std::string, const OrtGraph*>>> SubgraphsOf(
    const OrtNode* node);

// The provider that has taken it, or nothing.
absl::StatusOr<std::string_view> OwnerOf(const OrtNode* node);

}  // namespace nnhal::provider
