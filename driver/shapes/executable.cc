#include "driver/shapes/executable.h"

#include <algorithm>
#include <utility>

#include "driver/passes/passes.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/operations/general/attention.h"
#include "hal/operations/general/matrix.h"
#include "hal/operations/parameter_sizes.h"

namespace nnhal::driver {
namespace {

// As Node::work, for a node that a pass has made.
double EstimateWork(const Graph& graph, const Node& node) {
  const auto results = static_cast<double>(graph.tensors[node.outputs[0]].element_count());
  if (node.op == Op::kMatMul || node.op == Op::kCompressedMatMul) {
    return results * static_cast<double>(node.Get<MatMulParameters>().depth);
  }
  if (node.op != Op::kAttention) return results;
  const auto& attention = node.Get<AttentionParameters>();
  return static_cast<double>(ElementCount(attention.batches)) *
         static_cast<double>(attention.queries) * static_cast<double>(attention.keys) *
         static_cast<double>(attention.depth + attention.value_depth);
}

bool BroadcastsTo(const Dimensions& shape, const Dimensions& whole) {
  return shape.size() <= whole.size() &&
         std::equal(shape.rbegin(), shape.rend(), whole.rbegin(),
                    [](int64_t size, int64_t other) { return size == other || size == 1; });
}

bool AttentionAgrees(const Graph& graph, const Node& node) {
  using enum AttentionParameters::Input;
  const auto& attention = node.Get<AttentionParameters>();
  const auto holds = [&](TensorId id, int64_t rows, int64_t columns) {
    double count = static_cast<double>(rows) * static_cast<double>(columns);  // It cannot overflow.
    for (const int64_t size : attention.batches) count *= static_cast<double>(size);
    return count == static_cast<double>(graph.tensors[id].element_count());
  };
  const TensorId mask = node.inputs[kMask];
  return holds(node.inputs[kQueries], attention.queries, attention.depth) &&
         holds(node.inputs[kKeys], attention.keys, attention.depth) &&
         holds(node.inputs[kValues], attention.keys, attention.value_depth) &&
         holds(node.outputs[0], attention.queries, attention.value_depth) &&
         (mask == kNoTensor || BroadcastsTo(graph.tensors[mask].dimensions, attention.scores()));
}

// Kernels trust this much without a look. It should follow from the checks of the model's own
// operations, but not if a pass has mistaken what an open size may be.
bool ShapesAgree(const Graph& graph, const Node& node) {
  const Tensor& output = graph.tensors[node.outputs[0]];
  if (node.op == Op::kAttention) return AttentionAgrees(graph, node);
  if (node.op == Op::kReshape)
    return graph.tensors[node.inputs[0]].element_count() == output.element_count();
  if (node.op == Op::kRotary && graph.tensors[node.inputs[0]].dimensions != output.dimensions)
    return false;
  if (!IsElementwise(node.op) && node.op != Op::kRotary) return true;
  return std::ranges::all_of(node.inputs, [&](TensorId id) {
    return BroadcastsTo(graph.tensors[id].dimensions, output.dimensions);
  });
}

// By tensor. The passes have taken it that every tensor has elements, and a node must give some.
// But an input that is only joined to others or padded, like a decoder's past, needs none.
std::vector<bool> FindWhatMayBeEmpty(const Graph& graph) {
  std::vector<bool> may_be_empty(graph.tensors.size());
  for (const TensorId id : graph.inputs) may_be_empty[id] = true;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kConcat || node.op == Op::kPad) continue;
    for (const TensorId id : node.inputs) {
      if (id != kNoTensor) may_be_empty[id] = false;
    }
  }
  return may_be_empty;
}

}  // namespace

absl::StatusOr<Executable> Executable::Create(const SubgraphFacts& facts,
                                              const SegmentOutline& outline,
                                              const PassTarget& target) {
  NNHAL_ASSIGN_OR_RETURN(OpenGraph open, LowerOpen(facts, outline));
  Optimize(open.graph, target);
  Executable executable(std::move(open));
  const auto is_open_constant = [](const Tensor& tensor) {
    return tensor.constant != nullptr && tensor.open_axes != 0;
  };
  if (std::ranges::any_of(executable.graph_.tensors, is_open_constant))
    return Unsupported("the shape of a constant must be known");
  return executable;
}

Executable::Executable(OpenGraph open)
    : graph_(std::move(open.graph)),
      function_(std::move(open.function)),
      pending_(std::move(open.pending)) {
  DropUnusedTensors();
  may_be_empty_ = FindWhatMayBeEmpty(graph_);
  std::vector<bool> varies(graph_.tensors.size());
  for (const OpenGraph::Pending& pending : pending_) varies[pending.tensor] = true;
  for (TensorId id = 0; id < std::ssize(graph_.tensors); ++id) {
    Tensor& tensor = graph_.tensors[id];
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (IsOpen(tensor.dimensions[axis])) tensor.open_axes |= 1U << axis;
    }
    if (tensor.open_axes == 0) continue;
    varies[id] = true;
    open_tensors_.push_back(id);
  }
  const auto is_open = [&](TensorId id) { return id != kNoTensor && varies[id]; };
  for (int32_t index = 0; index < std::ssize(graph_.nodes); ++index) {
    Checkpoint(100);
    Node& node = graph_.nodes[index];
    if (std::ranges::none_of(node.inputs, is_open) && std::ranges::none_of(node.outputs, is_open) &&
        !HasOpenSize(ParameterSizes(node.op, node.parameters))) {
      continue;
    }
    open_nodes_.push_back({index});
    if (node.source_name.empty() || node.source_operations.empty()) continue;
    if (const auto check = open.checks.find(node.source_operations[0]);
        check != open.checks.end()) {
      open_nodes_.back().check = check->second;
    }
  }
}

// The passes leave many behind, and each would be copied for every shape.
void Executable::DropUnusedTensors() {
  std::vector<TensorId> new_ids(graph_.tensors.size(), kNoTensor);
  std::vector<Tensor> kept;
  const auto renumber = [&](std::vector<TensorId>& ids) {
    for (TensorId& id : ids) {
      if (id == kNoTensor) continue;
      if (new_ids[id] == kNoTensor) {
        new_ids[id] = static_cast<TensorId>(kept.size());
        kept.push_back(std::move(graph_.tensors[id]));
      }
      id = new_ids[id];
    }
  };
  renumber(graph_.inputs);
  for (Node& node : graph_.nodes) {
    renumber(node.inputs);
    renumber(node.outputs);
  }
  renumber(graph_.outputs);
  graph_.tensors = std::move(kept);
  for (OpenGraph::Pending& pending : pending_) pending.tensor = new_ids[pending.tensor];
  std::erase_if(pending_, [](const auto& pending) { return pending.tensor == kNoTensor; });
}

std::optional<Graph> Executable::Specialize(const SubgraphFacts& facts,
                                            std::span<const LoweringInput> inputs) const {
  std::optional<ShapeFunction::Result> result = function_.Apply(facts, inputs);
  if (!result) return std::nullopt;
  SizeValues& sizes = result->sizes();
  Graph graph = graph_;
  graph.sizes = nullptr;
  for (const TensorId id : open_tensors_) {
    for (int64_t& size : graph.tensors[id].dimensions) {
      if (!IsOpen(size)) continue;
      size = sizes(size);
      if (size < 0 || (size == 0 && !may_be_empty_[id])) return std::nullopt;
    }
  }
  for (const auto& [tensor, value] : pending_)
    graph.tensors[tensor].constant = result->Bytes(value);
  for (const auto& [index, check] : open_nodes_) {
    Checkpoint(500);
    Node& node = graph.nodes[index];
    ForEachSize(node.op, node.parameters, [&](int64_t& size) { size = sizes(size); });
    if (!sizes.are_sound() || !ShapesAgree(graph, node) ||
        !facts.context->backend.Supports(graph, node).ok())
      return std::nullopt;
    node.work = check ? result->WorkOf(*check) : EstimateWork(graph, node);
  }
  return graph;
}

}  // namespace nnhal::driver
