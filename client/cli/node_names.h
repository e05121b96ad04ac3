// What explanations and profiles call a model's operations: the file's nodes, where it has them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/cli/json.h"
#include "hal/model.h"

namespace nnhal::cli {

// It holds nothing else of the model. The numbers may be a daemon's word, and so be out of range.
class NodeNames {
 public:
  explicit NodeNames(const Model& model);

  // Null if the operation came from no node.
  const SourceNode* Find(int64_t subgraph, int32_t operation) const;

  // "nodes 0-3, 7 and node 2 of graph 4", or else "operations 0-3". Operations say which subgraph
  // they are in, unless that is `context`.
  std::string List(int64_t subgraph, std::span<const int32_t> operations, int64_t context) const;

  // The same, but the first node has its whole label.
  std::string Name(int64_t subgraph, std::span<const int32_t> operations, int64_t context) const;

  // A list, with each node once.
  Json ToJson(int64_t subgraph, std::span<const int32_t> operations) const;

 private:
  std::vector<const SourceNode*> FindAll(int64_t subgraph,
                                         std::span<const int32_t> operations) const;

  std::vector<std::vector<std::shared_ptr<const SourceNode>>> sources_;  // The main one's first.
};

}  // namespace nnhal::cli
