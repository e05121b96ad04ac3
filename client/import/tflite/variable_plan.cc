#include "client/import/tflite/variable_plan.h"

#include <algorithm>

#include "client/import/common/shape_inference.h"
#include "client/import/tflite/graph_lowering.h"
#include "client/import/tflite/tensors.h"
#include "client/import/tflite/variable_use.h"

namespace nnhal::tflite {
namespace {

const Node* FindInitializer(const SourceGraph& graph) {
  const auto found = std::ranges::find(graph.nodes, *BuiltinCode("CALL_ONCE"), &Node::builtin);
  return found != graph.nodes.end() ? &*found : nullptr;
}

// A signature that cannot be imported never runs, so what it would write may stay a constant.
VariableUse UseOfSiblings(std::span<const SourceGraph> graphs, const EntryPoint& entry,
                          int64_t& steps) {
  VariableUse all;
  for (const size_t sibling : entry.siblings) {
    VariableUse use = FindVariableUse(graphs, static_cast<int32_t>(sibling), {}, steps);
    if (steps < 0) break;
    if (!MissingOperators(graphs, graphs[sibling]).empty()) continue;
    all.used.merge(use.used);
    all.assigned.merge(use.assigned);
    all.values.merge(use.values);
  }
  return all;
}

void Widen(const std::string& name, const VariableUse& use, StateShapes& shapes) {
  for (auto [value, end] = use.values.equal_range(name); value != end; ++value) {
    const Tensor& tensor = *value->second;
    if (tensor.shape.empty() && !tensor.has_rank) continue;  // The file does not say.
    DeclaredShape& shape = shapes.try_emplace(name, OpenShapeOf(tensor)).first->second;
    shape = EitherShape(shape, OpenShapeOf(tensor));
  }
}

}  // namespace

VariablePlan PlanVariables(std::span<const SourceGraph> graphs, const EntryPoint& entry,
                           bool shares, int64_t& steps) {
  const VariableUse own = FindVariableUse(graphs, static_cast<int32_t>(entry.graph), {}, steps);
  VariablePlan plan = {.written = own.assigned, .initialized = own.assigned};
  if (own.used.empty()) return plan;
  const Node* initializer = FindInitializer(graphs[entry.graph]);
  const bool borrows = initializer == nullptr;
  for (size_t i = 0; initializer == nullptr && i < entry.siblings.size(); ++i) {
    initializer = FindInitializer(graphs[entry.siblings[i]]);
  }
  const VariableUse first =
      initializer != nullptr ? FindVariableUse(graphs, initializer->options.body_graph, {}, steps)
                             : VariableUse();
  const auto is_used = [&](const std::string& name) { return own.used.contains(name); };
  if (borrows && std::ranges::any_of(first.assigned, is_used)) {
    plan.borrowed_initializer = initializer;
  }
  if (!shares) return plan;

  const VariableUse others = UseOfSiblings(graphs, entry, steps);
  for (const std::string& name : own.used) {
    const bool others_write = others.assigned.contains(name);
    if (!others_write && !(own.assigned.contains(name) && others.used.contains(name))) continue;
    const bool has_initial = first.assigned.contains(name);
    // One without a first value starts with the shape that any of its users gives it.
    if (others_write || !has_initial) Widen(name, others, plan.shapes);
    if (has_initial) {
      plan.initialized.insert(name);
    } else if (const auto like = own.values.find(name); like != own.values.end()) {
      plan.initialized.erase(name);
      plan.uninitialized[name] = like->second;
    }
  }
  return plan;
}

}  // namespace nnhal::tflite
