#include "client/plan/plan.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "client/plan/block_memory.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::plan {
namespace {

// Starting a thread and joining it takes about this long.
constexpr double kBriefSeconds = 100e-6;

constexpr int32_t kNone = -1;

void AssignWaves(Block& block) {
  std::vector<int32_t> written_in(block.subgraph.operands.size(), kNone);
  std::set<Place> busy = {kInterpreted};
  int32_t wave = -1;
  for (PlanStep& step : block.steps) {
    if (step.place == kInterpreted || busy.contains(kInterpreted) || busy.contains(step.place) ||
        std::ranges::any_of(step.inputs, [&](int32_t i) { return written_in[i] == wave; })) {
      ++wave;
      busy.clear();
    }
    busy.insert(step.place);
    step.wave = wave;
    for (const int32_t operand : step.outputs) written_in[operand] = wave;
  }
}

// The operations placed kWithReaders, and the steps that need them.
class FoldedOperations {
 public:
  explicit FoldedOperations(const PlacedSubgraph& placed)
      : operations_(placed.subgraph.operations), writer_(placed.subgraph.operands.size(), kNone) {
    for (int32_t index = 0; index < std::ssize(operations_); ++index) {
      if (placed.places[index] != kWithReaders) continue;
      for (const int32_t operand : operations_[index].outputs) writer_[operand] = index;
    }
  }

  void PrependTo(StepOutline& step) const {
    std::set<int32_t> needed;
    for (std::vector<int32_t> readers = step.operations; !readers.empty();) {
      const Operation& reader = operations_[readers.back()];
      readers.pop_back();
      for (const int32_t operand : reader.inputs) {
        const int32_t writer = writer_[operand];
        if (writer != kNone && needed.insert(writer).second) readers.push_back(writer);
      }
    }
    step.operations.insert(step.operations.begin(), needed.begin(), needed.end());
  }

 private:
  const std::vector<Operation>& operations_;
  std::vector<int32_t> writer_;
};

class BlockMaker {
 public:
  BlockMaker(const ValidatedModel& source, const Placement& placement, Plan& plan)
      : source_(source), placement_(placement), plan_(plan) {}

  // Recurses no deeper than the validator lets subgraphs nest.
  absl::Status Make(int64_t index) {
    if (plan_.blocks.contains(index)) return absl::OkStatus();
    const PlacedSubgraph& placed = placement_.at(index);
    std::vector<StepOutline> outlines = FormSteps(
        placed.subgraph, placed.places, static_cast<int>(plan_.candidates.size()), placed.bundles);
    step_count_ += outlines.size();
    if (step_count_ > kMaxPlanSteps)
      return GeneralFailure("it has more than ", kMaxPlanSteps, " steps");

    Block block = {placed.subgraph};
    const FoldedOperations folded(placed);
    for (StepOutline& outline : outlines) {
      PlanStep& step = block.steps.emplace_back(PlanStep{std::move(outline)});
      if (step.place == kInterpreted) {
        step.subgraphs = SubgraphsOf(block.subgraph, block.subgraph.operations[step.operations[0]]);
        for (const int64_t inner : step.subgraphs) NNHAL_RETURN_IF_ERROR(Make(inner));
        continue;
      }
      step.is_brief =
          placed.costs && SecondsOf(block.subgraph, *placed.costs, step) < kBriefSeconds;
      folded.PrependTo(step);
    }
    AssignWaves(block);
    NNHAL_RETURN_IF_ERROR(LayOutMemory(source_, plan_, block));
    for (Operand& operand : block.subgraph.operands) {
      if (IsConstant(operand.lifetime) && operand.channels() != nullptr) operand.extra_params = {};
    }
    plan_.blocks.emplace(index, std::move(block));
    return absl::OkStatus();
  }

 private:
  const ValidatedModel& source_;
  const Placement& placement_;
  Plan& plan_;
  size_t step_count_ = 0;
};

}  // namespace

void MakeSimple(const Model& source, Place device, Plan& plan) {
  const Subgraph& main = source.main;
  PlanStep step = {
      {device, std::vector<int32_t>(main.operations.size()), main.inputs, main.outputs}};
  std::iota(step.operations.begin(), step.operations.end(), 0);
  plan.blocks.clear();
  Block& block = plan.blocks[kMainSubgraph];
  block.subgraph = {.inputs = main.inputs, .outputs = main.outputs};
  block.steps.push_back(std::move(step));
}

absl::Status MakeSteps(const ValidatedModel& source, const Placement& placement, Plan& plan) {
  const Place only = placement.at(kMainSubgraph).OnlyPlace();
  if (only == kNowhere) return BlockMaker(source, placement, plan).Make(kMainSubgraph);
  MakeSimple(*source, only, plan);
  return absl::OkStatus();
}

absl::StatusOr<StepModel> ModelOfStep(const ValidatedModel& source, const Plan& plan,
                                      int64_t subgraph, size_t step) {
  if (plan.is_simple()) return StepModel::Whole(source);
  const Block& block = plan.blocks.at(subgraph);
  const Device& device = *plan.candidates[block.steps[step].place].device;
  return BuildStepModel(*source, subgraph, block.subgraph, block.steps[step],
                        device.info().extensions);
}

std::string StepLabel(int64_t subgraph, size_t step) {
  return Text("step ", step, subgraph == kMainSubgraph ? "" : " of " + SubgraphLabel(subgraph));
}

}  // namespace nnhal::plan
