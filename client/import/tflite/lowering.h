// The importer's second half: from a SourceGraph to a model.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "client/import/tflite/signatures.h"
#include "client/import/tflite/source_graph.h"
#include "client/loaded_model.h"
#include "hal/base/status.h"

namespace nnhal::tflite {

class MainLowering;

// Lowers the graph of `entry`, at the shapes that `options` choose. If some nodes are declined,
// the error is Unimplemented, and names every operator that is missing there or in what it calls.
// If the graphs borrow from `file`, the model may leave its constants there.
absl::StatusOr<LoadedModel> LowerModel(std::span<const SourceGraph> graphs,
                                       const ImportOptions& options = {},
                                       const std::shared_ptr<const Memory>& file = nullptr,
                                       const EntryPoint& entry = {});

// The builtins that Lowering takes in at least one form, sorted by name.
std::vector<std::string_view> ImportedBuiltins();

// For a caller that shares a graph with another runtime. It works on `graphs[0]`. The others are
// needed only by nodes that name them, such as IF and WHILE. The variables that VAR_HANDLE names
// are the other runtime's, so the nodes that use them are declined.
//
// A model of `nodes`, which index the graph's in execution order, with these tensors as its inputs
// and outputs. List a variable tensor among both to carry it from one run to the next. An input
// that has no entry in `shapes` is as in Lowering::AddInput.
absl::StatusOr<LoadedModel> LowerNodes(std::span<const SourceGraph> graphs,
                                       std::span<const int32_t> nodes,
                                       std::span<const int32_t> inputs,
                                       std::span<const int32_t> outputs,
                                       std::span<const DeclaredShape> shapes = {});

// Builds a model from some or all nodes of a graph, which must outlive it. A call that fails gives
// the reason and changes nothing, so the caller may leave that node to another runtime, add its
// results as inputs, and carry on.
class Lowering {
 public:
  explicit Lowering(const SourceGraph& source);
  explicit Lowering(std::span<const SourceGraph> graphs);  // Of the first. There is at least one.
  Lowering(Lowering&&) noexcept;
  ~Lowering();

  // It has the tensor's shape, in which the sizes that may vary are open. A variable tensor that is
  // no input starts at zero in every run.
  absl::Status AddInput(int32_t tensor);

  // Each input of `node` is a constant, a variable, an input, or a result of a node that was taken.
  absl::Status AddNode(const Node& node);

  // Of a variable tensor, this is the value that the nodes so far have left in it.
  absl::Status AddOutput(int32_t tensor);

  // Whether a node could read `tensor` now.
  bool IsAvailable(int32_t tensor) const;

  absl::StatusOr<LoadedModel> Build() const;

 private:
  std::unique_ptr<MainLowering> main_;
};

}  // namespace nnhal::tflite
