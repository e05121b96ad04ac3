// The importer's second half: from a SourceGraph to an NNAPI model.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "client/loaded_model.h"
#include "client/tflite/node_lowering.h"
#include "client/tflite/source_graph.h"

namespace nnhal::tflite {

// Lowers the first of `graphs`, at the shapes that its inputs declare. If some nodes are declined,
// the error is Unimplemented, and names every operator that is missing in any of the graphs.
absl::StatusOr<LoadedModel> LowerModel(std::span<const SourceGraph> graphs);

// The builtins that Lowering takes in at least one form, sorted by name.
std::vector<std::string_view> ImportedBuiltins();

// Builds a model from some or all nodes of a graph, which must outlive it. A call that fails gives
// the reason and changes nothing, so the caller may leave that node to another runtime, add its
// results as inputs, and carry on.
class Lowering {
 public:
  explicit Lowering(const SourceGraph& source);

  absl::Status AddInput(int32_t tensor);

  // Each input of `node` is a constant, an input, or a result of a node that was taken.
  absl::Status AddNode(const Node& node);

  absl::Status AddOutput(int32_t tensor);

  // Whether a node could read `tensor` now.
  bool IsAvailable(int32_t tensor) const;

  absl::StatusOr<LoadedModel> Build() const;

 private:
  absl::Status CheckIndex(int32_t tensor) const;
  absl::Status CheckWritable(int32_t tensor) const;
  SourceOperand Describe(int32_t tensor, const Binding& binding) const;

  const SourceGraph& source_;
  PartialModel model_;
  std::vector<SourceOperand> inputs_;
  std::vector<SourceOperand> outputs_;
};

}  // namespace nnhal::tflite
