#include "driver/passes/evaluate.h"

#include <memory>
#include <utility>
#include <vector>

#include "hal/base/checkpoint.h"
#include "hal/graph/host_backend.h"
#include "hal/graph/weight_cache.h"

namespace nnhal::driver {
namespace {

// Constants are read where they are.
class UnsharedWeights final : public WeightCache {
 public:
  explicit UnsharedWeights(Quota memory) : memory_(std::move(memory)) {}
  Quota memory() const override { return memory_; }

 private:
  const Quota memory_;
};

// Each output has a slot, and all else a place of its own in the arena.
MemoryPlan PlanPlainly(const Graph& graph, std::span<const CommandInfo> commands) {
  MemoryPlan plan = {.tensors = std::vector<Address>(graph.tensors.size())};
  const auto place = [&](int64_t size) {
    const Address address = {kArenaSlot, plan.arena_bytes};
    plan.arena_bytes += RoundUp(size, kPreferredAlignment);
    return address;
  };
  int32_t slot = kArenaSlot;
  for (const TensorId id : graph.outputs) plan.tensors[id] = {++slot};
  for (const CommandInfo& command : commands) {
    for (const TensorId id : command.writes) {
      if (plan.tensors[id].slot == kNoSlot) plan.tensors[id] = place(graph.tensors[id].byte_size());
    }
    plan.scratch.push_back(place(command.scratch_bytes));
  }
  return plan;
}

}  // namespace

absl::Status Evaluate(const Graph& graph, Backend& backend,
                      std::span<const std::span<std::byte>> outputs, const Quota& memory) {
  NNHAL_ASSIGN_OR_RETURN(const std::unique_ptr<Compilation> compilation, backend.Compile(graph));
  const MemoryPlan plan = PlanPlainly(graph, compilation->commands());
  UnsharedWeights weights(memory);
  NNHAL_ASSIGN_OR_RETURN(const auto commands, compilation->Record(plan, weights));
  NNHAL_ASSIGN_OR_RETURN(const Charge charge, memory.Take(plan.arena_bytes));
  NNHAL_ASSIGN_OR_RETURN(const auto arena, HostBuffer::Allocate(plan.arena_bytes));
  std::vector<HostBuffer> buffers(outputs.begin(), outputs.end());
  std::vector<Binding> bindings = {{arena.get()}};
  for (HostBuffer& buffer : buffers) bindings.push_back({&buffer});

  Fence done;
  backend.Submit({commands.get(), 0, static_cast<int32_t>(plan.scratch.size()), bindings}, done);
  absl::Status status = done.Wait();
  // A backend reports abandonment as an error, which callers would take for the graph's own.
  if (!status.ok()) Checkpoint(kStepsBetweenPolls);
  return status;
}

}  // namespace nnhal::driver
