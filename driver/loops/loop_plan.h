// A loop as a prepared model holds it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "driver/compile/program.h"
#include "driver/compile/segment.h"
#include "driver/loops/loop.h"
#include "driver/loops/unroll.h"

namespace nnhal::driver::loops {

// Where a slot of the pass's program is bound. A *track* is memory that moves from pass to pass:
// there is one for each of the rewrite's views, and then one for each of its outputs.
struct Slot {
  int32_t variable = -1;  // For an input.
  int32_t track = -1;

  // A carried input is its variable in pass 0, and then where the pass before left its track.
  bool is_carried = false;
};

struct LoopPlan {
  std::shared_ptr<const Loop> loop;

  // If it has a rewrite: the plans of its parts, in ModelPlan::referenced.
  int64_t hoisted = 0;
  int64_t pass = 0;

  // Set if all passes can be one program, with no help from the driver in between.
  const Segment* repeated = nullptr;
  std::vector<Slot> slots;  // Without the arena.

  std::optional<Program> unrolled;
  std::vector<UnrolledGraph::Source> unrolled_slots;

  bool needs_no_pass() const {
    return !loop->rewrite->needs_condition && loop->rewrite->pass.operations.empty();
  }
  LoopDescription Describe() const;
};

// Makes `plan` a repeat, or unrolls it, if it can. Its rewrite's pass is `segment` and no more.
absl::Status PlanRepeat(const Segment& segment, const SubgraphFacts& body, Backend& backend,
                        WeightCache& weights, LoopPlan& plan);

}  // namespace nnhal::driver::loops
