// SortNodes, of source.h.
#include <set>
#include <unordered_map>
#include <utility>

#include "client/import/onnx/source.h"
#include "hal/base/status.h"

namespace nnhal::onnx {
namespace {

constexpr int32_t kGiven = -1;  // An input or an initializer.
using Writers = std::unordered_map<std::string_view, int32_t>;

std::vector<std::string> CapturesOf(const Node& node) {
  std::set<std::string> names;
  for (const Attribute& attribute : node.attributes) {
    const auto* inner = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
    if (inner != nullptr) names.insert((*inner)->captures.begin(), (*inner)->captures.end());
  }
  return {names.begin(), names.end()};
}

absl::StatusOr<Writers> FindWriters(const Graph& graph) {
  Writers writers;
  for (const ValueInfo& input : graph.inputs) {
    if (!writers.emplace(input.name, kGiven).second) {
      return InvalidArgument("two inputs are called ", Quoted(input.name));
    }
  }
  for (const Tensor& initializer : graph.initializers) writers.emplace(initializer.name, kGiven);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (name.empty() || writers.emplace(name, node.number).second) continue;
      return InvalidArgument(NodeLabel(node), ": ", Quoted(name), " already has a value");
    }
  }
  return writers;
}

// A depth-first search with a stack of its own, since a chain may be as long as the graph.
absl::StatusOr<std::vector<int32_t>> Order(const std::vector<Node>& nodes, const Writers& writers,
                                           std::set<std::string>& missing) {
  enum class State : uint8_t { kNew, kWaiting, kPlaced };
  std::vector<State> states(nodes.size());
  std::vector<int32_t> order;
  std::vector<std::pair<int32_t, size_t>> path;  // A node, and how many of its reads are done.
  for (const Node& root : nodes) {
    if (states[root.number] == State::kNew) path.emplace_back(root.number, 0);
    while (!path.empty()) {
      const Node& node = nodes[path.back().first];
      const size_t read = path.back().second++;
      const size_t count = node.inputs.size();
      const bool is_done = read == count + node.captures.size();
      states[node.number] = is_done ? State::kPlaced : State::kWaiting;
      if (is_done) {
        order.push_back(node.number);
        path.pop_back();
        continue;
      }
      const std::string& name = read < count ? node.inputs[read] : node.captures[read - count];
      const auto writer = writers.find(name);
      if (writer == writers.end() && !name.empty()) missing.insert(name);
      if (writer == writers.end() || writer->second == kGiven) continue;
      if (states[writer->second] == State::kWaiting) {
        return InvalidArgument(NodeLabel(node), " depends on its own result");
      }
      if (states[writer->second] == State::kNew) path.emplace_back(writer->second, 0);
    }
  }
  return order;
}

}  // namespace

absl::Status SortNodes(Graph& graph) {
  int32_t number = 0;
  for (Node& node : graph.nodes) {
    node.number = number++;
    node.captures = CapturesOf(node);
  }
  NNHAL_ASSIGN_OR_RETURN(const Writers writers, FindWriters(graph));
  std::set<std::string> missing;
  NNHAL_ASSIGN_OR_RETURN(const std::vector<int32_t> order, Order(graph.nodes, writers, missing));
  for (const ValueInfo& output : graph.outputs) {
    if (!writers.contains(output.name)) missing.insert(output.name);
  }
  graph.captures.assign(missing.begin(), missing.end());
  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const int32_t index : order) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

}  // namespace nnhal::onnx
