// The nodes of a graph that are still to be lowered. An If may take some into its branches.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "client/import/onnx/source.h"

namespace nnhal::onnx {

class NodeQueue {
 public:
  // For a caller who lowers nodes one by one. It is empty, and takes every name to be needed.
  NodeQueue() = default;
  explicit NodeQueue(const Graph& graph) : graph_(&graph), uses_(std::make_shared<Uses>()) {}

  const Node* Take();  // Null at the end.
  size_t taken() const { return taken_; }

  // How many nodes must be taken until none that is left reads `name`.
  size_t EndOfReads(std::string_view name) const { return UseOf(name).end_of_reads; }

  // Whether one that is left reads it, or it is an output of the graph.
  bool IsNeeded(std::string_view name) const;

  // A copy for one branch of an If, and how many such copies lie between this and the original.
  NodeQueue ForBranch() const;
  int branch_depth() const { return branch_depth_; }

 private:
  struct Use {
    size_t end_of_reads = 0;
    bool is_output = false;
  };
  using Uses = std::unordered_map<std::string_view, Use>;

  Use UseOf(std::string_view name) const;

  const Graph* graph_ = nullptr;
  std::shared_ptr<Uses> uses_;  // The first question fills it, for all copies.
  size_t taken_ = 0;
  int branch_depth_ = 0;
};

}  // namespace nnhal::onnx
