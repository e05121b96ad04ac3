#include "driver/passes/evaluate.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "hal/graph/weight_cache.h"

namespace nnhal::driver {

absl::Status Evaluate(const Graph& graph, Backend& backend,
                      std::span<const std::span<std::byte>> outputs) {
  NNHAL_ASSIGN_OR_RETURN(const std::unique_ptr<Compilation> compilation, backend.Compile(graph));
  MemoryPlan plan;
  const auto place = [&](int64_t size) {
    const Address address = {kArenaSlot, plan.arena_bytes};
    plan.arena_bytes += RoundUp(size, kPreferredAlignment);
    return address;
  };
  // A pass may have left large tensors that no node has any more.
  std::vector<int32_t> uses = CountReads(graph);
  for (const Node& node : graph.nodes) {
    for (const TensorId id : node.outputs) ++uses[id];
  }
  for (size_t id = 0; id < graph.tensors.size(); ++id) {
    const Tensor& tensor = graph.tensors[id];
    const bool needs_room = tensor.constant == nullptr && uses[id] > 0;
    plan.tensors.push_back(needs_room ? place(tensor.byte_size()) : Address());
  }
  for (const CommandInfo& command : compilation->commands()) {
    plan.scratch.push_back(place(command.scratch_bytes));
  }

  WeightCache weights;
  NNHAL_ASSIGN_OR_RETURN(const auto commands, compilation->Record(plan, weights));
  NNHAL_ASSIGN_OR_RETURN(const auto arena,
                         backend.Allocate(std::max<int64_t>(plan.arena_bytes, 1)));
  const Binding binding = {arena.get()};
  Fence done;
  backend.Submit({commands.get(), 0, static_cast<int32_t>(plan.scratch.size()), {&binding, 1}},
                 done);
  NNHAL_RETURN_IF_ERROR(done.Wait());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].empty()) continue;
    NNHAL_RETURN_IF_ERROR(arena->Read(plan.tensors[graph.outputs[i]].offset, outputs[i]));
  }
  return absl::OkStatus();
}

}  // namespace nnhal::driver
