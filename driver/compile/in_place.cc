#include "driver/compile/in_place.h"

#include <algorithm>
#include <ranges>

namespace nnhal::driver {

// It goes by slots, and not by tensors, since the plan may have made others views of an argument.
std::vector<int32_t> FindUpdatedInputs(const Graph& graph, std::span<const CommandInfo> commands,
                                       const MemoryPlan& plan) {
  const auto updates = [](const CommandInfo& command) { return command.updates != kNoTensor; };
  if (std::ranges::none_of(commands, updates)) return {};

  std::vector<TensorId> arguments = {kNoTensor};  // By slot.
  arguments.insert(arguments.end(), graph.inputs.begin(), graph.inputs.end());
  const auto first_output = static_cast<int32_t>(arguments.size());
  arguments.insert(arguments.end(), graph.outputs.begin(), graph.outputs.end());
  const auto slot_of = [&](TensorId id) { return plan.tensors[id].slot; };
  const auto is_whole_argument = [&](TensorId id) {
    return slot_of(id) > kArenaSlot &&
           graph.tensors[id].byte_size() == graph.tensors[arguments[slot_of(id)]].byte_size();
  };

  // Backwards, so that `reads` counts those of the command at hand and of all later ones.
  std::vector<int32_t> reads(arguments.size());
  std::vector<int32_t> updated(graph.outputs.size(), kNoInput);
  for (const CommandInfo& command : std::views::reverse(commands)) {
    for (const TensorId id : command.reads) {
      if (slot_of(id) > kArenaSlot) ++reads[slot_of(id)];
    }
    if (!updates(command) || !is_whole_argument(command.updates) ||
        !is_whole_argument(command.writes[0])) {
      continue;
    }
    const int32_t from = slot_of(command.updates);
    const int32_t to = slot_of(command.writes[0]);
    if (from < first_output && to >= first_output && reads[from] == 1) {
      updated[to - first_output] = from - kArenaSlot - 1;
    }
  }
  return updated;
}

}  // namespace nnhal::driver
