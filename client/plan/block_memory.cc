#include "client/plan/block_memory.h"

#include <algorithm>
#include <set>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/graph/arena_packer.h"
#include "hal/limits.h"

namespace nnhal::plan {
namespace {

const Operation& OperationOf(const Block& block, const PlanStep& step) {
  return block.subgraph.operations[step.operations[0]];
}

absl::Status LayOutArena(const Plan& plan, Block& block) {
  std::vector<int32_t> first_wave(block.subgraph.operands.size());
  std::vector<int32_t> last_wave(block.subgraph.operands.size());
  int64_t base = 0;
  for (const PlanStep& step : block.steps) {
    for (const int32_t operand : step.inputs) last_wave[operand] = step.wave;
    for (const int32_t operand : step.outputs) {
      first_wave[operand] = last_wave[operand] = step.wave;
      const Operand& output = block.subgraph.operands[operand];
      if (output.lifetime == OperandLifetime::kTemporaryVariable && IsFullyKnown(output)) {
        block.temporaries.emplace_back(operand, 0);
      }
    }
    if (step.place != kInterpreted) continue;
    for (const int64_t inner : step.subgraphs)
      base = std::max(base, plan.blocks.at(inner).arena_end);
  }

  std::vector<ArenaBlock> pieces;
  std::vector<int64_t*> offsets;
  const auto add = [&](int64_t size, int32_t first, int32_t last, int64_t& offset) {
    pieces.push_back(
        {std::max<int64_t>(size, 1), first, last});  // An empty value needs a pool too.
    offsets.push_back(&offset);
  };
  for (auto& [operand, offset] : block.temporaries) {
    add(block.subgraph.operands[operand].byte_size(), first_wave[operand], last_wave[operand],
        offset);
  }
  for (PlanStep& step : block.steps) {
    if (step.place != kInterpreted || OperationOf(block, step).type != OperationType::kWhile) {
      continue;
    }
    add(1, step.wave, step.wave, step.condition_offset);
    const Subgraph& body = plan.blocks.at(step.subgraphs[1]).subgraph;
    step.carried_offsets.resize(body.outputs.size());
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      for (int64_t& offset : step.carried_offsets[i]) {
        add(body.operands[body.outputs[i]].byte_size(), step.wave, step.wave, offset);
      }
    }
  }
  const ArenaLayout layout = PackArena(pieces);
  for (size_t i = 0; i < offsets.size(); ++i) *offsets[i] = base + layout.offsets[i];
  block.arena_end = base + RoundUp(layout.size, kPreferredAlignment);
  if (block.arena_end <= kMaxPoolBytes) return absl::OkStatus();
  return OverLimit("its steps pass ", SizeText(block.arena_end), ", above the limit of ",
                   SizeText(kMaxPoolBytes));
}

// They are copied once, into a pool of their own. Those in shared pools are used in place instead,
// if `keeps_pools` says that the plan holds the source's pools anyway.
absl::Status PlaceConstants(const Model& source, bool keeps_pools, Block& block) {
  std::set<int32_t> operands;
  for (const PlanStep& step : block.steps) {
    if (step.place != kInterpreted) continue;
    for (const int32_t operand : OperationOf(block, step).inputs) {
      if (IsConstant(block.subgraph.operands[operand].lifetime)) operands.insert(operand);
    }
  }
  int64_t copied_bytes = 0;
  for (const int32_t index : operands) {
    const Operand& operand = block.subgraph.operands[index];
    const DataLocation& location = operand.location;
    if (keeps_pools && operand.lifetime == OperandLifetime::kConstantPool &&
        source.pools[location.pool_index]->fd() >= 0) {
      block.constants.push_back({index, source.pools[location.pool_index], location.offset});
    } else {
      block.constants.push_back({index, nullptr, copied_bytes});
      copied_bytes += RoundUp(std::max<int64_t>(location.length, 1), kPreferredAlignment);
    }
  }
  if (copied_bytes == 0) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(const auto copies, Memory::CreateShared(copied_bytes));
  for (auto& [index, pool, offset] : block.constants) {
    if (pool != nullptr) continue;
    const Operand& operand = block.subgraph.operands[index];
    std::copy_n(ConstantData(source, operand), operand.location.length, copies->data() + offset);
    pool = copies;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LayOutMemory(const ValidatedModel& source, const Plan& plan, Block& block) {
  NNHAL_RETURN_IF_ERROR(LayOutArena(plan, block));
  return PlaceConstants(*source, !CanReload(source), block);
}

}  // namespace nnhal::plan
