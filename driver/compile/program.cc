#include "driver/compile/program.h"

#include <algorithm>

#include "driver/compile/in_place.h"
#include "driver/compile/memory_planner.h"
#include "driver/passes/graph_text.h"
#include "driver/passes/signed_graph.h"
#include "hal/base/byte_size.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/graph/weight_cache.h"
#include "hal/limits.h"

namespace nnhal::driver {
namespace {

// The operation that does most of the work comes first, since it gives the command its label.
CommandDescription Describe(const Graph& graph, const CommandInfo& command, int64_t subgraph) {
  CommandDescription description = {.name = command.name, .subgraph = subgraph};
  std::vector<int32_t>& operations = description.operations;
  const Node* chief = nullptr;
  for (const int32_t index : command.nodes) {
    const Node& node = graph.nodes[index];
    if (!node.source_operations.empty() && (chief == nullptr || node.work > chief->work)) {
      chief = &node;
    }
    operations.insert(operations.end(), node.source_operations.begin(),
                      node.source_operations.end());
    description.work += node.work;
  }
  std::ranges::sort(operations);
  operations.erase(std::unique(operations.begin(), operations.end()), operations.end());
  if (chief != nullptr) {
    const auto own = std::ranges::find(operations, chief->source_operations[0]);
    std::rotate(operations.begin(), own, own + 1);
  }
  return description;
}

int64_t ConstantBytes(const Graph& graph) {
  const std::vector<int32_t> reads = CountReads(graph);
  int64_t bytes = 0;
  for (size_t id = 0; id < graph.tensors.size(); ++id) {
    if (graph.tensors[id].constant != nullptr && reads[id] > 0) {
      bytes += graph.tensors[id].byte_size();
    }
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Program> Program::Compile(Graph graph, Backend& backend, WeightCache& weights,
                                         const Options& options) {
  std::vector<std::byte>* const saved = options.saved;
  const BackendInfo& info = backend.info();
  if (info.optimizations.uint8_as_int8) AddSignFlips(graph);
  Program program(backend);
  if (info.copies_constants) {
    NNHAL_ASSIGN_OR_RETURN(program.constants_charge_, weights.Reserve(ConstantBytes(graph)));
  }
  NNHAL_ASSIGN_OR_RETURN(const std::unique_ptr<Compilation> compilation, backend.Compile(graph));
  if (saved != nullptr && !saved->empty()) compilation->Restore(*saved);
  const MemoryPlan plan =
      PlanMemory(graph, compilation->commands(), info.optimizations.reuse_arena);
  if (plan.arena_bytes > kMaxArenaBytes) {
    return OverLimit("the model needs an arena of ", SizeText(plan.arena_bytes),
                     ", above the limit of ", SizeText(kMaxArenaBytes));
  }
  program.arena_bytes_ = plan.arena_bytes;
  program.updated_inputs_ = FindUpdatedInputs(graph, compilation->commands(), plan);
  program.descriptions_.reserve(compilation->commands().size());
  std::vector<Slicer::Cost> costs;
  costs.reserve(compilation->commands().size());
  for (const CommandInfo& command : compilation->commands()) {
    Checkpoint(200);
    program.descriptions_.push_back(Describe(graph, command, options.subgraph));
    const double work = program.descriptions_.back().work;
    program.work_ += work;
    costs.push_back({command.work > 0 ? command.work : work, command.pieces});
  }
  program.slicer_ = std::make_unique<Slicer>(costs, info);
  for (const TensorId id : graph.outputs) {
    program.outputs_.push_back(static_cast<const TensorType&>(graph.tensors[id]));
  }
  if (options.is_for_every_run) program.text_ = GraphText(graph);

  NNHAL_ASSIGN_OR_RETURN(program.commands_, compilation->Record(plan, weights));
  if (saved != nullptr && saved->empty()) *saved = compilation->Save();
  return program;
}

}  // namespace nnhal::driver
