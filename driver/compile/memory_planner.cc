#include "driver/compile/memory_planner.h"

#include <vector>

#include "hal/base/checkpoint.h"
#include "hal/graph/arena_packer.h"

namespace nnhal::driver {
namespace {

// Groups of tensors that share memory. Each group's root contains all of its members. An alias
// states that bytes are equal, and no tensor is written twice, so sharing is always safe.
class AliasGroups {
 public:
  struct Place {
    TensorId tensor;
    int64_t offset = 0;
  };

  // Tensors that already have an address can be roots, but cannot move.
  AliasGroups(const Graph& graph, std::span<const Address> fixed) : graph_(graph), fixed_(fixed) {
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) parents_.push_back({id});
  }

  void TryToGrant(const Alias& alias) {
    if (IsConstant(alias.view) || IsConstant(alias.base)) return;
    const Place view = InRoot(alias.view);
    const Place base = InRoot(alias.base);
    if (view.tensor == base.tensor) return;
    if (CanMove(view.tensor, Size(alias.view))) {
      parents_[view.tensor] = {base.tensor, base.offset + alias.offset};
    } else if (CanMove(base.tensor, Size(alias.view))) {
      parents_[base.tensor] = view;  // So the input of a final RESHAPE is computed in the output.
    }
  }

  Place InRoot(TensorId id) {
    Checkpoint(10);
    Place place = {id};
    while (parents_[place.tensor].tensor != place.tensor) {
      // Skipping a level on the way keeps long chains from costing quadratic time.
      Place& parent = parents_[place.tensor];
      const Place grandparent = parents_[parent.tensor];
      parent = {grandparent.tensor, parent.offset + grandparent.offset};
      place = {parent.tensor, place.offset + parent.offset};
    }
    return place;
  }

 private:
  bool IsConstant(TensorId id) const { return graph_.tensors[id].constant != nullptr; }
  int64_t Size(TensorId id) const { return graph_.tensors[id].byte_size(); }
  bool CanMove(TensorId root, int64_t room) const {
    return fixed_[root].slot == kNoSlot && Size(root) == room;
  }

  const Graph& graph_;
  std::span<const Address> fixed_;
  std::vector<Place> parents_;
};

}  // namespace

MemoryPlan PlanMemory(const Graph& graph, std::span<const CommandInfo> commands, bool reuse) {
  MemoryPlan plan = {.tensors = std::vector<Address>(graph.tensors.size())};
  int32_t slot = kArenaSlot;
  for (const TensorId id : graph.inputs) plan.tensors[id].slot = ++slot;
  for (const TensorId id : graph.outputs) plan.tensors[id].slot = ++slot;

  AliasGroups groups(graph, plan.tensors);
  for (const CommandInfo& command : commands) {
    for (const Alias& alias : command.aliases) groups.TryToGrant(alias);
  }

  // The commands' scratch blocks come first, and then a block for each root in the arena.
  const auto step_count = static_cast<int32_t>(commands.size());
  std::vector<ArenaBlock> blocks;
  blocks.reserve(commands.size() + graph.tensors.size());
  for (int32_t step = 0; step < step_count; ++step) {
    blocks.push_back({commands[step].scratch_bytes, step, step});
  }
  constexpr int32_t kNoBlock = -1;
  std::vector<int32_t> block_of_root(graph.tensors.size(), kNoBlock);
  for (int32_t step = 0; step < step_count; ++step) {
    for (const std::vector<TensorId>* touched : {&commands[step].reads, &commands[step].writes}) {
      for (const TensorId id : *touched) {
        const TensorId root = groups.InRoot(id).tensor;
        if (graph.tensors[id].constant != nullptr || plan.tensors[root].slot != kNoSlot) continue;
        if (block_of_root[root] == kNoBlock) {
          block_of_root[root] = static_cast<int32_t>(blocks.size());
          blocks.push_back({graph.tensors[root].byte_size(), step});
        }
        blocks[block_of_root[root]].last_step = reuse ? step : step_count;
      }
    }
  }

  const ArenaLayout layout = PackArena(blocks);
  plan.arena_bytes = layout.size;
  for (int32_t step = 0; step < step_count; ++step) {
    plan.scratch.push_back({kArenaSlot, layout.offsets[step]});
  }
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const auto [root, offset] = groups.InRoot(id);
    plan.tensors[id] = block_of_root[root] == kNoBlock
                           ? Address{plan.tensors[root].slot, offset}
                           : Address{kArenaSlot, layout.offsets[block_of_root[root]] + offset};
  }
  return plan;
}

}  // namespace nnhal::driver
