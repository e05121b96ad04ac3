#include "client/cli/node_names.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "hal/base/text.h"
#include "hal/model/source_node.h"

namespace nnhal::cli {
namespace {

// "nodes 0-3, 7".
std::string Ranges(std::string_view noun, std::vector<int32_t> numbers) {
  std::ranges::sort(numbers);
  std::string text = Text(noun, numbers.size() == 1 ? " " : "s ");
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] <= int64_t{numbers[last]} + 1) ++last;
    text += Text(first > 0 ? ", " : "", numbers[first]);
    if (last > first) text += Text("-", numbers[last]);
  }
  return text;
}

std::string NodesText(std::span<const SourceNode* const> nodes) {
  constexpr size_t kMostGraphs = 3;
  std::map<int32_t, std::vector<int32_t>> by_graph;
  for (const SourceNode* node : nodes) by_graph[node->graph].push_back(node->number);
  const auto main = by_graph.extract(SourceNode::kMainGraph);
  std::string text = main ? Ranges("node", main.mapped()) : "";
  if (by_graph.size() > kMostGraphs) {
    return Text(text, text.empty() ? "" : " and ", "nodes of ", by_graph.size(), " other graphs");
  }
  for (const auto& [graph, numbers] : by_graph) {
    text += Text(text.empty() ? "" : " and ", Ranges("node", numbers), " of graph ", graph);
  }
  return text;
}

}  // namespace

NodeNames::NodeNames(const Model& model) {
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    auto& sources = sources_.emplace_back();
    for (const Operation& operation : SubgraphAt(model, index).operations) {
      sources.push_back(operation.source);
    }
  }
}

const SourceNode* NodeNames::Find(int64_t subgraph, int32_t operation) const {
  if (subgraph < kMainSubgraph || subgraph >= std::ssize(sources_) - 1) return nullptr;
  const auto& sources = sources_[subgraph + 1];
  return operation >= 0 && operation < std::ssize(sources) ? sources[operation].get() : nullptr;
}

std::vector<const SourceNode*> NodeNames::FindAll(int64_t subgraph,
                                                  std::span<const int32_t> operations) const {
  std::vector<const SourceNode*> nodes;
  std::set<std::pair<int32_t, int32_t>> seen;
  for (const int32_t operation : operations) {
    const SourceNode* node = Find(subgraph, operation);
    if (node != nullptr && seen.emplace(node->graph, node->number).second) nodes.push_back(node);
  }
  return nodes;
}

std::string NodeNames::List(int64_t subgraph, std::span<const int32_t> operations,
                            int64_t context) const {
  if (const auto nodes = FindAll(subgraph, operations); !nodes.empty()) return NodesText(nodes);
  if (operations.empty()) return "";
  return Ranges("operation", {operations.begin(), operations.end()}) +
         (subgraph == context ? "" : " of " + SubgraphLabel(subgraph));
}

std::string NodeNames::Name(int64_t subgraph, std::span<const int32_t> operations,
                            int64_t context) const {
  const std::vector<const SourceNode*> nodes = FindAll(subgraph, operations);
  if (nodes.empty()) return List(subgraph, operations, context);
  return nodes[0]->label +
         (nodes.size() > 1 ? ", with " + NodesText(std::span(nodes).subspan(1)) : "");
}

Json NodeNames::ToJson(int64_t subgraph, std::span<const int32_t> operations) const {
  Json list = Json::array();
  for (const SourceNode* node : FindAll(subgraph, operations)) {
    list.push_back({{"graph", node->graph}, {"number", node->number}, {"label", node->label}});
  }
  return list;
}

}  // namespace nnhal::cli
