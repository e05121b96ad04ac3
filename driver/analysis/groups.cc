#include "driver/analysis/groups.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "driver/compile/lowering.h"
#include "driver/passes/passes.h"
#include "hal/base/checkpoint.h"
#include "hal/operations/built_in.h"
#include "hal/operations/table.h"

namespace nnhal::driver {
namespace {

bool MayChangeVerdicts(const Optimizations& wanted) {
  return wanted.channels_last || wanted.fuse_quantization || wanted.float16_as_float32 ||
         !wanted.compounds.empty();
}

class GroupFinder {
 public:
  explicit GroupFinder(SubgraphFacts& facts)
      : facts_(facts),
        subgraph_(facts.subgraph()),
        reads_(subgraph_.operands.size()),
        leaders_(subgraph_.operations.size()) {
    for (const Operation& operation : subgraph_.operations) {
      for (const int32_t operand : operation.inputs) ++reads_[operand];
    }
    for (const int32_t operand : subgraph_.outputs) ++reads_[operand];
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  // `run` is consecutive operations that will lie in one graph.
  void Search(const std::vector<int32_t>& run) {
    // Transposes that cancel would tie all layers into one group, which a single refusal spoils.
    if (facts_.context->backend.info().optimizations.fuse_quantization) Search(run, Quantize);
    Search(run, Optimize);
  }

 private:
  using Passes = void(Graph&, const PassTarget&);

  static void Quantize(Graph& graph, const PassTarget& target) {
    Rewriter rewriter(graph, target);
    FuseQuantization(rewriter);
  }

  // Each group that it finds is a union of earlier ones.
  void Search(const std::vector<int32_t>& run, Passes* passes) {
    const auto is_refused = [&](int32_t index) { return !facts_.operations[index].support.ok(); };
    if (std::ranges::none_of(run, is_refused)) return;
    const std::optional<Graph> graph = Rewritten(run, passes);
    if (!graph) return;
    for (const Node& node : graph->nodes) {
      if (std::ranges::none_of(node.source_operations, is_refused)) continue;
      for (const int32_t index : node.source_operations)
        leaders_[Leader(index)] = Leader(node.source_operations[0]);
    }

    std::map<int32_t, std::vector<int32_t>> groups;
    for (const int32_t index : run) groups[Leader(index)].push_back(index);
    for (const auto& [leader, members] : groups) {
      if (std::ranges::none_of(members, is_refused) || !IsSupportedAlone(members)) continue;
      for (const int32_t index : members) {
        facts_.operations[index].support = absl::OkStatus();
        if (members.size() > 1) facts_.operations[index].group = members.front();
      }
    }
  }

  int32_t Leader(int32_t index) {
    while (leaders_[index] != index) index = leaders_[index] = leaders_[leaders_[index]];
    return index;
  }

  bool IsSupportedAlone(const std::vector<int32_t>& operations) const {
    const std::optional<Graph> graph = Rewritten(operations, Optimize);
    const auto tensor = [&](TensorId id) -> const Tensor& { return graph->tensors[id]; };
    return graph && !graph->nodes.empty() &&
           std::ranges::all_of(graph->nodes, [&](const Node& node) {
             return CheckSupport(facts_.context->backend, node, tensor).ok();
           });
  }

  // The graph of these operations, which gives out all that others read.
  std::optional<Graph> Rewritten(const std::vector<int32_t>& operations, Passes* passes) const {
    std::map<int32_t, int32_t> reads_inside;
    std::set<int32_t> written;
    for (const int32_t index : operations) {
      Checkpoint(500);
      const Operation& operation = subgraph_.operations[index];
      for (const int32_t operand : operation.inputs) ++reads_inside[operand];
      written.insert(operation.outputs.begin(), operation.outputs.end());
    }
    std::vector<LoweringInput> inputs;
    for (const auto& [operand, count] : reads_inside) {
      Checkpoint(100);
      const KnownOperand& known = facts_.operands[operand].tensor;
      if (written.contains(operand) || facts_.operands[operand].is_constant() ||
          subgraph_.operands[operand].lifetime == OperandLifetime::kNoValue)
        continue;
      inputs.push_back({.operand = operand, .dimensions = known.dimensions});
    }
    std::vector<int32_t> outputs;
    for (const int32_t operand : written) {
      if (reads_[operand] == 0 || reads_[operand] > reads_inside[operand])
        outputs.push_back(operand);
    }
    absl::StatusOr<Graph> graph = Lower(facts_, operations, inputs, outputs);
    if (!graph.ok()) return std::nullopt;
    passes(*graph, {facts_.context->backend});
    return *std::move(graph);
  }

  SubgraphFacts& facts_;
  const Subgraph& subgraph_;
  std::vector<int32_t> reads_;    // By operand.
  std::vector<int32_t> leaders_;  // By operation, as a union-find forest.
};

}  // namespace

void FindSupportedGroups(SubgraphFacts& facts) {
  const auto is_supported = [](const OperationFacts& operation) { return operation.support.ok(); };
  if (!MayChangeVerdicts(facts.context->backend.info().optimizations) ||
      std::ranges::all_of(facts.operations, is_supported)) {
    return;
  }
  GroupFinder finder(facts);
  std::vector<int32_t> run;
  for (int32_t index = 0; index < std::ssize(facts.operations); ++index) {
    const OperationState state = facts.operations[index].state;
    const OperationType type = facts.subgraph().operations[index].type;
    if (state == OperationState::kResolved && !IsVendorOperation(type) &&
        !FindOperation(type)->counts_rows) {
      run.push_back(index);
    } else if (state != OperationState::kFolded) {
      finder.Search(std::exchange(run, {}));
    }
  }
  finder.Search(run);
}

}  // namespace nnhal::driver
