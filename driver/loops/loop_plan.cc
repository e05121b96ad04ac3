#include "driver/loops/loop_plan.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "driver/passes/passes.h"
#include "hal/base/status.h"

namespace nnhal::driver::loops {
namespace {

// An unrolled loop is one submission in place of two, and its values can stay in the arena. That
// matters only if it is short and light.
constexpr int64_t kMostUnrolledPasses = 4;
constexpr int64_t kMostUnrolledCommands = 128;
constexpr double kMostUnrolledWork = 1e6;

std::unordered_map<int32_t, int32_t> PlacesIn(const std::vector<int32_t>& operands) {
  std::unordered_map<int32_t, int32_t> places;
  for (const int32_t operand : operands) places.emplace(operand, places.size());
  return places;
}

// Nothing if a value that differs between passes steers a shape.
std::optional<std::vector<Slot>> FindSlots(const Rewrite& rewrite, const SegmentOutline& outline) {
  const auto view_count = static_cast<int32_t>(rewrite.views.size());
  std::vector<Slot> by_variable;
  by_variable.reserve(rewrite.pass.inputs.size());
  for (int32_t variable = 0; variable < std::ssize(rewrite.pass.inputs); ++variable) {
    by_variable.push_back(
        {variable, std::max<int32_t>(variable - static_cast<int32_t>(rewrite.first_view()), -1)});
  }
  for (int32_t i = 0; i < std::ssize(rewrite.outputs); ++i) {
    if (const auto position = rewrite.outputs[i].position)
      by_variable[*position] = {*position, view_count + i, true};
  }
  const auto variables = PlacesIn(rewrite.pass.inputs);
  const auto outputs = PlacesIn(rewrite.pass.outputs);
  std::vector<Slot> slots;
  for (const auto& [operand, is_parameter] : outline.inputs) {
    slots.push_back(by_variable[variables.at(operand)]);
    if (is_parameter && slots.back().track >= 0) return std::nullopt;
  }
  for (const int32_t operand : outline.outputs)
    slots.push_back({.track = view_count + outputs.at(operand)});
  return slots;
}

bool IsShort(const Passes& passes, const Program& pass) {
  return passes.is_exact() && passes.count <= kMostUnrolledPasses &&
         passes.count * std::ssize(pass.commands()) <= kMostUnrolledCommands &&
         passes.count * pass.work() <= kMostUnrolledWork;
}

absl::Status PlanUnrolled(const SubgraphFacts& body, Backend& backend, WeightCache& weights,
                          LoopPlan& plan) {
  const Rewrite& rewrite = *plan.loop->rewrite;
  NNHAL_ASSIGN_OR_RETURN(const Graph pass, LowerStatic(body, plan.repeated->outline()));
  const std::span<const Slot> outputs = std::span(plan.slots).subspan(pass.inputs.size());
  std::vector<Port> ports;
  for (const Slot& slot : plan.slots) {
    Port& port = ports.emplace_back();
    if (slot.is_carried) {
      port.fed_by = std::ranges::find(outputs, slot.track, &Slot::track) - outputs.begin();
      if (pass.tensors[pass.outputs[port.fed_by]].dimensions !=
          pass.tensors[pass.inputs[ports.size() - 1]].dimensions) {
        return absl::OkStatus();
      }
    } else if (slot.track >= 0) {
      port.moves = slot.variable >= 0 || rewrite.outputs[slot.track - rewrite.views.size()].rows;
    }
  }
  auto [graph, sources] = Unroll(pass, ports, plan.loop->passes.count);
  Optimize(graph, {backend, body.context->folder.get(), kMaxFoldedBytes});
  NNHAL_ASSIGN_OR_RETURN(plan.unrolled, Program::Compile(std::move(graph), backend, weights,
                                                         {body.index, /*is_for_every_run=*/true}));
  plan.unrolled_slots = std::move(sources);
  return absl::OkStatus();
}

}  // namespace

absl::Status PlanRepeat(const Segment& segment, const SubgraphFacts& body, Backend& backend,
                        WeightCache& weights, LoopPlan& plan) {
  const Rewrite& rewrite = *plan.loop->rewrite;
  if (rewrite.needs_condition || !segment.outline().counted_outputs.empty())
    return absl::OkStatus();
  std::optional<std::vector<Slot>> slots = FindSlots(rewrite, segment.outline());
  if (!slots) return absl::OkStatus();
  plan.repeated = &segment;
  plan.slots = *std::move(slots);
  const Program* pass = segment.static_program();
  return pass != nullptr && IsShort(plan.loop->passes, *pass)
             ? PlanUnrolled(body, backend, weights, plan)
             : absl::OkStatus();
}

LoopDescription LoopPlan::Describe() const {
  LoopDescription description = loop->description;
  description.treatment = "interpreted";
  if (!loop->rewrite) return description;
  if (loop->passes.is_endless()) {
    description.treatment = "endless";
  } else if (needs_no_pass()) {
    description.treatment = "closed form";
  } else if (repeated != nullptr) {
    description.treatment = unrolled ? "unrolled" : "repeated";
    if (repeated->static_program() == nullptr) {
      description.notes.emplace_back(
          "if a shape changes from pass to pass, each is submitted by itself");
    }
  } else if (!loop->rewrite->needs_condition) {
    description.notes.emplace_back(
        "its condition is not run, but each pass is submitted by itself: it has control flow, or a "
        "value that steers a shape");
  }
  return description;
}

}  // namespace nnhal::driver::loops
