#include "driver/compile/describe.h"

#include <algorithm>

namespace nnhal::driver {
namespace {

constexpr size_t kMostTextBytes = 4 << 20;

std::vector<Dimensions> InferredShapes(const SubgraphFacts& facts, const Operation& operation) {
  const auto is_resolved = [&](int32_t operand) { return facts.operands[operand].resolved; };
  const auto is_declared = [&](int32_t index) {
    const Operand& operand = facts.subgraph().operands[index];
    return IsFullyKnown(operand);
  };
  std::vector<Dimensions> shapes;
  if (std::ranges::all_of(operation.outputs, is_resolved) &&
      !std::ranges::all_of(operation.outputs, is_declared)) {
    for (const int32_t operand : operation.outputs) {
      shapes.push_back(facts.operands[operand].tensor.dimensions);
    }
  }
  return shapes;
}

// Lists what a run is expected to submit. A loop that has been rewritten is also there as it was
// written, but only for a run that the rewrite does not hold for.
class CommandLister {
 public:
  CommandLister(const ModelPlan& plan, ModelDescription& description)
      : plan_(plan), description_(description), is_listed_(plan.referenced.size()) {}

  void Add(const SubgraphPlan& subgraph) {
    for (const SubgraphStep& step : subgraph.steps) {
      const auto* control_flow = std::get_if<ControlFlowStep>(&step.work);
      if (control_flow == nullptr) {
        const Segment& segment = *std::get<std::unique_ptr<Segment>>(step.work);
        if (!IsFull()) AddGraph(subgraph.index, segment.Describe());
        Add(segment.static_program());
      } else if (const auto* branch = std::get_if<IfStep>(&control_flow->kind)) {
        AddOnce(branch->then_subgraph);
        AddOnce(branch->else_subgraph);
      } else {
        Add(plan_.loops[std::get<WhileStep>(control_flow->kind).index]);
      }
    }
  }

 private:
  bool IsFull() const { return description_.graph.size() > kMostTextBytes; }

  void AddGraph(int64_t subgraph, const std::string& text) {
    std::string& all = description_.graph;
    if (!all.empty()) all += '\n';
    if (subgraph != kMainSubgraph) all += Text("# ", SubgraphLabel(subgraph), "\n");
    all += text;
    if (IsFull()) all += "# Any further graphs are left out.\n";
  }

  void Add(const Program* program) {
    if (program == nullptr) {
      description_.is_complete = false;
      return;
    }
    std::ranges::copy(program->commands(), std::back_inserter(description_.commands));
    description_.arena_bytes = std::max(description_.arena_bytes, program->arena_bytes());
  }

  void Add(const loops::LoopPlan& plan) {
    const loops::Loop& loop = *plan.loop;
    if (!loop.rewrite || loop.rewrite->needs_condition) AddOnce(loop.condition);
    if (!loop.rewrite) return AddOnce(loop.body);
    AddOnce(plan.hoisted);
    if (!plan.unrolled) return AddOnce(plan.pass);
    if (!is_listed_[plan.pass]) {
      if (!IsFull()) AddGraph(loop.body, plan.unrolled->text());
      Add(&*plan.unrolled);
    }
    is_listed_[plan.pass] = true;
  }

  void AddOnce(int64_t subgraph) {
    if (is_listed_[subgraph]) return;
    is_listed_[subgraph] = true;
    Add(plan_.referenced[subgraph]);
  }

  const ModelPlan& plan_;
  ModelDescription& description_;
  std::vector<bool> is_listed_;
};

}  // namespace

std::vector<OperationSupport> DescribeSupport(const ModelFacts& model) {
  const SubgraphFacts& facts = *model.main;
  std::vector<OperationSupport> verdicts;
  verdicts.reserve(facts.operations.size());
  for (size_t i = 0; i < facts.operations.size(); ++i) {
    const OperationFacts& operation = facts.operations[i];
    verdicts.push_back({.supported = operation.support.ok(),
                        .reason = std::string(operation.support.message()),
                        .work = operation.work,
                        .is_constant = operation.state == OperationState::kFolded,
                        .output_shapes = InferredShapes(facts, facts.subgraph().operations[i]),
                        .group = operation.group});
    if (operation.loop >= 0)
      verdicts.back().trip_count = model.loops[operation.loop]->description.trip_count;
  }
  return verdicts;
}

ModelDescription DescribePlan(const ModelPlan& plan) {
  ModelDescription description;
  CommandLister(plan, description).Add(plan.main);
  for (const loops::LoopPlan& loop : plan.loops) description.loops.push_back(loop.Describe());
  std::ranges::sort(description.loops, {}, [](const LoopDescription& loop) {
    return std::pair(loop.subgraph, loop.operation);
  });
  return description;
}

}  // namespace nnhal::driver
