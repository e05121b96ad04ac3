// Lowers the nodes of one source graph into a model, and knows which operand holds each tensor.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "client/import/common/emitter.h"
#include "client/import/tflite/source_graph.h"
#include "client/loaded_model.h"

namespace nnhal::tflite {

using importer::Budget;
using importer::Emitter;
using importer::PartialModel;

// What a source tensor stands for.
struct Binding {
  OperandId operand;
  std::optional<std::string> resource;  // For a handle, in place of an operand: what it names.
  DetectionRole detection = DetectionRole::kNone;
  int64_t class_count = 0;
};

// The variables that VAR_HANDLE names.
struct Resources {
  std::map<std::string, Binding> values;  // As the nodes so far have left them.

  // Those that become state when CALL_ONCE gives them a first value. The others are then constants.
  std::set<std::string> varying;
  bool is_initialized = false;

  std::vector<StateVariable> state;
  bool expose_state = false;

  // What the input for an exposed variable takes, besides the shape of its first value.
  std::map<std::string, DeclaredShape> state_shapes;

  // If state is exposed, the variable's value is from here on a new input of `builder`.
  void AddState(StateVariable variable, ModelBuilder& builder);
};

// How much of what the file says about computed tensors holds for the inputs' shapes.
enum class Trust : uint8_t {
  kRanks,       // An input has a size that the file does not allow for.
  kSignatures,  // The inputs are as their signatures allow.
  kShapes,      // They have the very shapes that the file declares.
};

// What all the graphs of one model share.
struct Import {
  std::span<const SourceGraph> graphs;
  Budget budget;
  Trust trust = Trust::kRanks;
};

class GraphLowering {
 public:
  // All arguments outlive it. Without `resources`, the nodes that use such variables are declined.
  GraphLowering(Import& import, const SourceGraph& source, PartialModel& model,
                Resources* resources = nullptr, int depth = 0)
      : import_(import), source_(source), model_(model), resources_(resources), depth_(depth) {}

  // For a graph that one of this graph's nodes calls. `model` is this one's or a subgraph, and
  // `resources` has the variables' values in that model.
  absl::StatusOr<GraphLowering> Callee(int32_t graph, PartialModel& model,
                                       Resources* resources) const;
  absl::StatusOr<GraphLowering> Callee(const SourceGraph& graph, PartialModel& model,
                                       Resources* resources) const;

  std::span<const SourceGraph> graphs() const { return import_.graphs; }
  Trust trust() const { return import_.trust; }
  const SourceGraph& source() const { return source_; }
  PartialModel& model() const { return model_; }
  Budget& budget() const { return import_.budget; }
  Resources* resources() const { return resources_; }
  int depth() const { return depth_; }

  absl::Status CheckIndex(int32_t tensor) const;
  absl::Status CheckWritable(int32_t tensor) const;
  bool IsAvailable(int32_t tensor) const;
  const Binding* Find(int32_t tensor) const;
  void Bind(int32_t tensor, Binding binding) { bindings_[tensor] = std::move(binding); }

  // The value of any tensor that is available.
  absl::StatusOr<Binding> Read(int32_t tensor);

  // If it fails, the model and the bindings are as they were.
  absl::Status AddNode(const Node& node);

  // Lowers the whole graph on these inputs, and gives its outputs. Any may be a handle.
  absl::StatusOr<std::vector<Binding>> Call(std::span<const Binding> inputs);

 private:
  std::shared_ptr<const SourceNode> SourceOf(const Node& node) const;

  Import& import_;
  const SourceGraph& source_;
  PartialModel& model_;
  Resources* resources_;
  int depth_;
  std::unordered_map<int32_t, Binding> bindings_;  // By tensor.
};

// Whether the node's operator is imported in at least one form.
bool IsImported(const Node& node);

// The names of those that are not, in `main` and in the graphs that it calls.
std::set<std::string> MissingOperators(std::span<const SourceGraph> graphs,
                                       const SourceGraph& main);

// For messages: `node 29 (GATHER) "positions"`, with the name of its first output.
std::string NodeLabel(const SourceGraph& graph, size_t index);

// The builtins that are imported, sorted by name.
std::vector<std::string_view> ImportedBuiltinNames();

}  // namespace nnhal::tflite
