#include "driver/compile/segment.h"

#include <algorithm>
#include <set>
#include <utility>

#include "driver/passes/graph_text.h"
#include "driver/passes/passes.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::driver {

absl::StatusOr<Graph> LowerStatic(const SubgraphFacts& facts, const SegmentOutline& outline) {
  std::vector<LoweringInput> inputs;
  for (const SegmentOutline::Input& input : outline.inputs) {
    const KnownOperand& known = facts.operands[input.operand].tensor;
    inputs.push_back({.operand = input.operand, .dimensions = known.dimensions});
  }
  return Lower(facts, outline.operations, inputs, outline.outputs);
}

absl::StatusOr<Graph> LowerOpen(const SubgraphFacts& facts, const SegmentOutline& outline) {
  const auto sizes = std::make_shared<SizeTable>();
  std::set<std::string> taken;
  for (const SegmentOutline::Input& input : outline.inputs) {
    const std::vector<std::string>& names = facts.operands[input.operand].tensor.size_names;
    taken.insert(names.begin(), names.end());
  }
  std::vector<LoweringInput> inputs;
  for (const auto& [operand, is_parameter] : outline.inputs) {
    const KnownOperand& known = facts.operands[operand].tensor;
    if (is_parameter) return Unsupported("the value of operand ", operand, " steers a shape");
    if (known.is_tensor() && !known.shape().has_rank())
      return Unsupported("operand ", operand, " has no known rank");
    Dimensions shape = known.dimensions;
    for (size_t axis = 0; axis < shape.size() && !known.is_exact; ++axis) {
      if (shape[axis] != 0) continue;
      std::string name = known.size_names.empty() ? "" : known.size_names[axis];
      if (name.empty()) {
        name = Text("t", inputs.size(), ".", axis);
        while (taken.contains(name)) name += '_';
      }
      shape[axis] = sizes->Named(name);
    }
    inputs.push_back({.operand = operand, .dimensions = std::move(shape)});
  }
  return Lower(facts, outline.operations, inputs, outline.outputs, sizes);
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
  NNHAL_ASSIGN_OR_RETURN(segment->static_program_,
                         segment->Compile(std::move(graph), /*is_for_every_run=*/true, saved));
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
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                         Compile(std::move(graph), /*is_for_every_run=*/false));
  lock.lock();
  cache_.push_front({inputs, program});
  if (cache_.size() > kMaxCachedShapes) cache_.pop_back();
  return program;
}

std::string Segment::Describe() const {
  if (static_program_ != nullptr) return static_program_->text();
  absl::StatusOr<Graph> graph = LowerOpen(*facts_, outline_);
  if (!graph.ok()) return Text("# Only a run decides this graph: ", graph.status().message(), "\n");
  Optimize(*graph, {backend_, facts_->context->folder.get()});
  return GraphText(*graph);
}

absl::StatusOr<std::shared_ptr<const Program>> Segment::Compile(
    Graph graph, bool is_for_every_run, std::vector<std::byte>* saved) const {
  NNHAL_ASSIGN_OR_RETURN(
      Program program,
      Program::Compile(std::move(graph), backend_, weights_,
                       {facts_->context->folder.get(), facts_->index, is_for_every_run, saved}));
  return std::make_shared<const Program>(std::move(program));
}

}  // namespace nnhal::driver
