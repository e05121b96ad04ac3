#include "driver/compile/segment.h"

#include <algorithm>
#include <utility>

#include "driver/compile/retained_facts.h"
#include "driver/compile/work_size.h"
#include "driver/passes/graph_text.h"
#include "driver/passes/passes.h"
#include "driver/shapes/executable.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::driver {
namespace {

// About what a backend records for a node, weights aside.
constexpr int64_t kBytesPerNode = 1024;

// A large graph keeps fewer shapes, but always this many.
constexpr size_t kLeastCachedShapes = 4;
constexpr int64_t kMostCachedBytes = 4 << 20;

// A backend that asks for no optimization is an oracle, and should not depend on forecasts. The
// sent form of an operation holds sizes that specializing does not reach.
bool TakesExecutables(const BackendInfo& backend) {
  return backend.optimizations.fold_constants && !backend.wants_sent_form &&
         backend.extensions.empty();
}

}  // namespace

Segment::Segment(SegmentOutline outline, Target target)
    : outline_(std::move(outline)), target_(std::move(target)) {}

Segment::~Segment() = default;

absl::StatusOr<std::unique_ptr<Segment>> Segment::Create(SegmentOutline outline,
                                                         const SubgraphFacts& facts,
                                                         RetainedFacts& retained, Target target,
                                                         std::vector<std::byte>* saved) {
  const bool is_static =
      outline.arithmetic.empty() && std::ranges::all_of(outline.operations, [&](int32_t index) {
        return facts.operations[index].state == OperationState::kResolved;
      });
  Backend& backend = target.backend;
  std::unique_ptr<Segment> segment(new Segment(std::move(outline), std::move(target)));
  ConstantCharges charges = {segment->target_.memory};
  const PassTarget passes = {backend, facts.context->folder.get(), kMaxFoldedBytes, &charges};
  if (is_static) {
    NNHAL_ASSIGN_OR_RETURN(Graph graph, LowerStatic(facts, segment->outline_));
    Optimize(graph, passes);
    NNHAL_RETURN_IF_ERROR(charges.status);
    NNHAL_ASSIGN_OR_RETURN(Program program,
                           Program::Compile(std::move(graph), backend, segment->target_.weights,
                                            {facts.index, /*is_for_every_run=*/true, saved}));
    segment->static_program_ = std::make_unique<const Program>(std::move(program));
    return segment;
  }
  if (TakesExecutables(backend.info())) {
    absl::StatusOr<Executable> executable = Executable::Create(facts, segment->outline_, passes);
    NNHAL_RETURN_IF_ERROR(charges.status);
    if (executable.ok())
      segment->executable_ = std::make_unique<Executable>(*std::move(executable));
  }
  Graph* const graph = segment->executable_ != nullptr ? &segment->executable_->graph() : nullptr;
  NNHAL_ASSIGN_OR_RETURN(segment->facts_, retained.Add(segment->outline_.operations, graph));
  segment->as_cache_ =
      segment->target_.memory.AddCache([self = segment.get()] { self->DropShapes(); });
  return segment;
}

absl::StatusOr<std::shared_ptr<const Program>> Segment::ProgramFor(
    const std::vector<LoweringInput>& inputs, const ExecuteOptions& options) const {
  std::unique_lock lock(mutex_);
  if (const auto hit = std::ranges::find(cache_, inputs, &Specialization::inputs);
      hit != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, hit);
    return hit->program;
  }
  lock.unlock();  // Runs with shapes that are cached need not wait for this one.

  NNHAL_RETURN_IF_ERROR(CheckStillWanted(options));
  // Many runs may be making a graph each.
  NNHAL_ASSIGN_OR_RETURN(const Charge work,
                         target_.memory.Take(kBytesPerNode * std::ssize(outline_.operations)));
  ConstantCharges constants = {target_.memory};
  NNHAL_ASSIGN_OR_RETURN(Graph graph, GraphFor(inputs, constants));
  NNHAL_RETURN_IF_ERROR(CheckStillWanted(options));
  int64_t bytes = kBytesPerNode;
  for (const Node& node : graph.nodes) {
    bytes += kBytesPerNode + EstimateWideBytes(node.inputs.size() + node.outputs.size());
  }
  NNHAL_ASSIGN_OR_RETURN(Charge charge, target_.memory.Take(bytes));
  NNHAL_ASSIGN_OR_RETURN(Program compiled, Program::Compile(std::move(graph), target_.backend,
                                                            target_.weights, {facts_->index}));
  auto program = Bundle(std::make_shared<const Program>(std::move(compiled)), std::move(charge));

  // An old one goes only now, since it may hold weights that the new one shares.
  std::list<Specialization> evicted;
  lock.lock();
  cache_.push_front({inputs, program});
  const size_t most =
      std::clamp<size_t>(kMostCachedBytes / bytes, kLeastCachedShapes, kMaxCachedShapes);
  while (cache_.size() > most) evicted.splice(evicted.end(), cache_, std::prev(cache_.end()));
  lock.unlock();
  return program;
}

absl::StatusOr<Graph> Segment::GraphFor(std::span<const LoweringInput> inputs,
                                        ConstantCharges& charges) const {
  if (executable_ != nullptr) {
    if (std::optional<Graph> graph = executable_->Specialize(*facts_, inputs))
      return *std::move(graph);
  }
  NNHAL_ASSIGN_OR_RETURN(Graph graph, Lower(*facts_, outline_, inputs));
  // With no budget for new constants, which each shape would make again. Biases have their own.
  Optimize(graph, {target_.backend, facts_->context->folder.get(), 0, &charges});
  NNHAL_RETURN_IF_ERROR(charges.status);
  for (Tensor& tensor : graph.tensors) {
    if (tensor.constant == nullptr) tensor.open_axes = (1U << tensor.rank()) - 1;
  }
  return graph;
}

void Segment::DropShapes() {
  std::list<Specialization> dropped;  // Freed after the lock, since that can be slow.
  const std::scoped_lock lock(mutex_);
  dropped.swap(cache_);
}

std::string Segment::Describe() const {
  if (static_program_ != nullptr) return static_program_->text();
  if (executable_ != nullptr) return GraphText(executable_->graph());
  const absl::StatusOr<Executable> open =
      Executable::Create(*facts_, outline_, {target_.backend, facts_->context->folder.get()});
  return open.ok() ? GraphText(open->graph())
                   : Text("# Only a run decides this graph: ", open.status().message(), "\n");
}

}  // namespace nnhal::driver
