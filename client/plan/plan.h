// An execution plan: the steps of each subgraph, their models, and the memory between them.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "client/plan/cpu_fallback.h"
#include "client/plan/placement.h"
#include "client/plan/source_model.h"
#include "client/plan/step_model.h"

namespace nnhal::plan {

struct PlanStep : StepOutline {
  // Consecutive steps of one wave are on different devices, and none reads what another writes.
  int32_t wave = 0;

  // For a device.
  StepNumbering numbering;
  std::shared_ptr<PreparedModel> prepared;
  std::unique_ptr<const CpuFallback> fallback;  // Null if there is none.
  bool is_brief = false;                        // Then it is not worth a thread.

  // For IF and WHILE.
  std::array<int64_t, 2> subgraphs = {};

  // For WHILE, in the arena. The passes write each carried value to its two places in turn.
  int64_t condition_offset = 0;
  std::vector<std::array<int64_t, 2>> carried_offsets;
};

// A constant that an interpreted operation passes on, and that so needs request memory.
struct BoundaryConstant {
  int32_t operand = 0;
  std::shared_ptr<const Memory> pool;
  int64_t offset = 0;
};

// The plan of one subgraph. No subgraph is in two runs of itself, so all its uses share this.
struct Block {
  // Without the scales of its constants. Of a simple plan, only the lists of inputs and outputs.
  Subgraph subgraph;
  std::vector<PlanStep> steps;
  std::vector<std::pair<int32_t, int64_t>>
      temporaries;  // Of known size: operand, and arena offset.
  std::vector<BoundaryConstant> constants;
  int64_t arena_end = 0;  // Its part lies above those of the blocks that it calls.
};

// Immutable once it has been prepared. It holds no model, but knows how to get each again.
struct Plan {
  std::shared_ptr<const ModelInterface> interface;
  std::unique_ptr<const SourceModel> source;
  std::vector<Candidate> candidates;
  std::map<int64_t, Block> blocks;              // By subgraph.
  std::unique_ptr<const CpuFallback> fallback;  // For the whole model. Null if there is none.
  Warn warn;

  const Block& main() const { return blocks.at(kMainSubgraph); }
  bool is_simple() const { return blocks.size() == 1 && main().steps.size() == 1; }
};

// Makes `plan` one step, which gives `device` the source model unchanged.
void MakeSimple(const Model& source, Place device, Plan& plan);

// Fills in the blocks of `plan`, all but their prepared models and fallbacks.
absl::Status MakeSteps(const ValidatedModel& source, const Placement& placement, Plan& plan);

// What the device of that step is given.
absl::StatusOr<StepModel> ModelOfStep(const ValidatedModel& source, const Plan& plan,
                                      int64_t subgraph, size_t step);

// For messages: "step 2", "step 0 of referenced subgraph 1".
std::string StepLabel(int64_t subgraph, size_t step);

}  // namespace nnhal::plan
