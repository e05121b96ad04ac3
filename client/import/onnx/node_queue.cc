#include "client/import/onnx/node_queue.h"

namespace nnhal::onnx {

const Node* NodeQueue::Take() {
  return graph_ != nullptr && taken_ < graph_->nodes.size() ? &graph_->nodes[taken_++] : nullptr;
}

bool NodeQueue::IsNeeded(std::string_view name) const {
  const Use use = UseOf(name);
  return !name.empty() && (use.is_output || use.end_of_reads > taken_);
}

NodeQueue NodeQueue::ForBranch() const {
  NodeQueue copy = *this;
  ++copy.branch_depth_;
  return copy;
}

NodeQueue::Use NodeQueue::UseOf(std::string_view name) const {
  if (graph_ == nullptr) return {.is_output = true};
  Uses& uses = *uses_;
  if (uses.empty()) {
    for (size_t i = 0; i < graph_->nodes.size(); ++i) {
      for (const std::string& read : graph_->nodes[i].inputs) uses[read].end_of_reads = i + 1;
      for (const std::string& read : graph_->nodes[i].captures) uses[read].end_of_reads = i + 1;
    }
    for (const ValueInfo& output : graph_->outputs) uses[output.name].is_output = true;
  }
  const auto found = uses.find(name);
  return found != uses.end() ? found->second : Use();
}

}  // namespace nnhal::onnx
