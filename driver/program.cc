#include "driver/program.h"

#include "driver/memory_planner.h"
#include "driver/passes.h"
#include "hal/limits.h"
#include "hal/status.h"

namespace nnhal::driver {
namespace {

std::vector<int32_t> FindSliceEnds(const Graph& graph, std::span<const CommandInfo> commands,
                                   double work_per_slice) {
  std::vector<int32_t> ends;
  double work = 0;
  for (int32_t i = 0; i < std::ssize(commands); ++i) {
    for (const int32_t node : commands[i].nodes) work += graph.nodes[node].work;
    if (work >= work_per_slice || i + 1 == std::ssize(commands)) {
      ends.push_back(i + 1);
      work = 0;
    }
  }
  return ends;
}

}  // namespace

absl::StatusOr<Program> Program::Compile(Graph graph, Backend& backend, WeightCache& weights,
                                         std::vector<std::byte>* saved) {
  const BackendInfo& info = backend.info();
  Optimize(graph, info.optimizations);
  NNHAL_ASSIGN_OR_RETURN(const std::unique_ptr<Compilation> compilation, backend.Compile(graph));
  if (saved != nullptr && !saved->empty()) compilation->Restore(*saved);
  const MemoryPlan plan =
      PlanMemory(graph, compilation->commands(), info.optimizations.reuse_arena);
  if (plan.arena_bytes > kMaxArenaBytes) {
    return OverLimit("the model needs an arena of ", plan.arena_bytes,
                     " bytes, above the limit of ", kMaxArenaBytes);
  }
  Program program(backend);
  program.arena_bytes_ = plan.arena_bytes;
  program.slice_ends_ = FindSliceEnds(graph, compilation->commands(), info.work_per_slice);
  for (const TensorId id : graph.outputs) {
    program.outputs_.push_back(static_cast<const OperandInfo&>(graph.tensors[id]));
  }
  NNHAL_ASSIGN_OR_RETURN(program.commands_, compilation->Record(plan, weights));
  if (saved != nullptr && saved->empty()) *saved = compilation->Save();
  return program;
}

absl::Status Program::RunSlice(size_t slice, std::span<const Binding> bindings,
                               std::span<const Hint> hints) const {
  const int32_t first = slice == 0 ? 0 : slice_ends_[slice - 1];
  Fence done;
  backend_->Submit({commands_.get(), first, slice_ends_[slice] - first, bindings, hints}, done);
  return done.Wait();
}

}  // namespace nnhal::driver
