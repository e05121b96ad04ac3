// Which nodes of a graph write and read each value. Nodes go by their place in the graph's list.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "client/import/onnx/source.h"

namespace nnhal::provider {

// The nodes that become one model, in the graph's order.
using Part = std::vector<size_t>;

// The names of a node's inputs, and of what its subgraphs read from outside.
std::vector<std::string_view> ValuesReadBy(const onnx::Node& node);

class Dataflow {
 public:
  // The graph outlives it.
  explicit Dataflow(const onnx::Graph& graph);

  const std::vector<onnx::Node>& nodes() const { return graph_.nodes; }

  bool IsConstant(std::string_view value) const { return values_.at(value).is_constant; }
  std::optional<size_t> WriterOf(std::string_view value) const { return values_.at(value).writer; }

  // The nodes whose results `node` reads, and those that read its results.
  std::span<const size_t> Before(size_t node) const { return before_[node]; }
  std::span<const size_t> After(size_t node) const { return after_[node]; }

  // What the part's nodes write for the other nodes, and for the graph's caller.
  std::vector<std::string_view> OutputsOf(const Part& part) const;

 private:
  struct Value {
    std::optional<size_t> writer;
    std::vector<size_t> readers;
    bool is_constant = false;
    bool is_output = false;
  };

  const onnx::Graph& graph_;
  std::unordered_map<std::string_view, Value> values_;
  std::vector<std::vector<size_t>> before_;
  std::vector<std::vector<size_t>> after_;
};

}  // namespace nnhal::provider
