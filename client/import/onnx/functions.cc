#include "client/import/onnx/functions.h"

#include <algorithm>
#include <map>
#include <optional>

#include "client/import/onnx/operators/operators.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::onnx {
namespace {

class CallCounter {
 public:
  explicit CallCounter(const Source& source) : source_(source) {}

  // How many nodes the graph has once its calls are replaced.
  absl::StatusOr<int64_t> Count(const Graph& graph, int depth) {
    if (depth > kMaxSubgraphDepth) {
      return InvalidArgument("functions nest deeper than the limit of ", kMaxSubgraphDepth);
    }
    int64_t total = 0;
    absl::Status status;
    ForEachNode(graph, [&](const Node& node) {
      if (!status.ok()) return;
      const absl::StatusOr<int64_t> count = Count(node, depth);
      status = count.status();
      total += 1 + count.value_or(0);
    });
    if (!status.ok()) return status;
    if (total <= kMaxOperations) return total;
    return OverLimit("the graph comes to more than ", kMaxOperations, " nodes");
  }

 private:
  absl::StatusOr<int64_t> Count(const Node& node, int depth) {
    const Function* function = FunctionCalledBy(source_, node);
    if (function == nullptr) return 0;
    const auto [entry, is_new] = counts_.try_emplace(function);
    std::optional<int64_t>& count = entry->second;
    if (is_new) {
      NNHAL_ASSIGN_OR_RETURN(count, Count(function->body, depth + 1));
    }
    if (count) return *count;
    return InvalidArgument("function ", Quoted(OperatorName(node)), " calls itself");
  }

  const Source& source_;
  std::map<const Function*, std::optional<int64_t>> counts_;  // Empty while it is being counted.
};

}  // namespace

const Function* FunctionCalledBy(const Source& source, const Node& node) {
  if (source.functions.empty() || FindRule(node) != nullptr) return nullptr;
  const auto found = source.functions.find(OperatorName(node));
  return found != source.functions.end() ? &found->second : nullptr;
}

absl::Status CheckFunctionCalls(const Source& source) {
  return CallCounter(source).Count(source.graph, 0).status();
}

}  // namespace nnhal::onnx
