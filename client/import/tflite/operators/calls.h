// How a node calls another graph. The graph is lowered anew for each node that calls it, at the
// shapes that it is called with. The variables that it uses become further arguments and results.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "client/import/common/control_flow.h"
#include "client/import/tflite/node_lowering.h"
#include "client/import/tflite/variable_use.h"

namespace nnhal::tflite {

using importer::Operands;
using importer::Region;

// The node's inputs, from `first` on.
std::vector<Binding> InputBindings(NodeLowering& node, size_t first);

// Lowers `graph` into the node's own model, and gives its outputs.
absl::StatusOr<std::vector<Binding>> CallInline(NodeLowering& node, int32_t graph,
                                                std::span<const Binding> inputs);

// A graph with only a copy of the node, for the caller to change. Its inputs are those that the
// node does not leave out.
SourceGraph GraphOfNode(NodeLowering& node);

// As CallInline, for such a graph.
absl::StatusOr<std::vector<Binding>> CallNodeInline(NodeLowering& node, const SourceGraph& graph,
                                                    std::span<const Binding> inputs);

// What these graphs do with variables, when the node calls them on `inputs`.
VariableUse FindVariableUse(NodeLowering& node, const std::vector<int32_t>& graphs,
                            std::span<const Binding> inputs);

// A value of the calling graph, as a subgraph gets it.
struct SubgraphArgument {
  Binding outer;
  std::optional<std::string> variable;  // If it is the value of one.
};
using SubgraphArguments = std::vector<SubgraphArgument>;

// `inputs`, and then the values of those among `variables` that have one.
SubgraphArguments MakeArguments(NodeLowering& node, std::span<const Binding> inputs,
                                const std::set<std::string>& variables);

// Lowers graphs into a branch, a condition or a body.
class SubgraphLowering {
 public:
  // The region has `values` for the arguments that `carried` lists, and captures the others.
  SubgraphLowering(NodeLowering& node, Region& region, const SubgraphArguments& arguments,
                   std::span<const size_t> carried = {}, const Operands& values = {});

  // The arguments, as operands of the subgraph.
  std::span<const Binding> arguments() const { return arguments_; }

  // As the calls so far have left them.
  const std::map<std::string, Binding>& variables() const { return resources_.values; }

  // Lowers `graph` into it. It is an error unless that has `output_count` outputs.
  absl::StatusOr<std::vector<Binding>> Call(int32_t graph, std::span<const Binding> inputs,
                                            size_t output_count);

  // The same for a graph from GraphOfNode.
  absl::StatusOr<std::vector<Binding>> CallNode(const SourceGraph& graph,
                                                std::span<const Binding> inputs);

 private:
  NodeLowering& node_;
  PartialModel& model_;
  Resources resources_;
  std::vector<Binding> arguments_;
};

}  // namespace nnhal::tflite
