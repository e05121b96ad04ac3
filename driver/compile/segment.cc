#include "driver/compile/segment.h"

#include <algorithm>
#include <utility>

#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::driver {

absl::StatusOr<Graph> LowerStatic(const SubgraphFacts& facts, const SegmentOutline& outline) {
  std::vector<LoweringInput> inputs;
  for (const SegmentOutline::Input& input : outline.inputs) {
    const Tensor& known = facts.operands[input.operand].tensor;
    inputs.push_back({.operand = input.operand, .dimensions = known.dimensions});
  }
  return Lower(facts, outline.operations, inputs, outline.outputs);
}

Segment::Segment(SegmentOutline outline, std::shared_ptr<const SubgraphFacts> facts,
                 Backend& backend, WeightCache& weights)
    : outline_(std::move(outline)),
      facts_(std::move(facts)),
      backend_(backend),
      weights_(weights) {}

absl::StatusOr<std::unique_ptr<Segment>> Segment::Create(SegmentOutline outline,
                                                         std::shared_ptr<const SubgraphFacts> facts,
                                                         Backend& backend, WeightCache& weights,
                                                         std::vector<std::byte>* saved) {
  const bool is_static = std::ranges::all_of(outline.operations, [&](int32_t index) {
    return facts->operations[index].state == OperationState::kResolved;
  });
  std::unique_ptr<Segment> segment(
      new Segment(std::move(outline), std::move(facts), backend, weights));
  if (!is_static) return segment;

  NNHAL_ASSIGN_OR_RETURN(Graph graph, LowerStatic(*segment->facts_, segment->outline_));
  NNHAL_ASSIGN_OR_RETURN(segment->static_program_, segment->Compile(std::move(graph), saved));
  segment->facts_ = nullptr;
  return segment;
}

absl::StatusOr<std::shared_ptr<const Program>> Segment::ProgramFor(
    const std::vector<LoweringInput>& inputs) const {
  std::unique_lock lock(mutex_);
  if (const auto hit = std::ranges::find(cache_, inputs, &CacheEntry::inputs);
      hit != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, hit);
    return hit->program;
  }
  lock.unlock();  // Runs with shapes that are cached need not wait for this one.
  NNHAL_ASSIGN_OR_RETURN(Graph graph,
                         Lower(*facts_, outline_.operations, inputs, outline_.outputs));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program, Compile(std::move(graph)));
  lock.lock();
  cache_.push_front({inputs, program});
  if (cache_.size() > kMaxCachedShapes) cache_.pop_back();
  return program;
}

absl::StatusOr<std::shared_ptr<const Program>> Segment::Compile(
    Graph graph, std::vector<std::byte>* saved) const {
  NNHAL_ASSIGN_OR_RETURN(Program program, Program::Compile(std::move(graph), backend_, weights_,
                                                           facts_->index, saved));
  return std::make_shared<const Program>(std::move(program));
}

}  // namespace nnhal::driver
