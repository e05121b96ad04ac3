#include "driver/compile/model_plan.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "driver/compile/retained_facts.h"
#include "driver/shapes/shape_arithmetic.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/model/source_node.h"
#include "hal/operations/built_in.h"
#include "hal/operations/general/control_flow.h"
#include "hal/operations/table.h"

namespace nnhal::driver {
namespace {

constexpr int32_t kNoStep = -1;
constexpr std::string_view kCompiled = "compiled";
constexpr const char* kStates = "states";

bool CountsRows(const Operation& operation) {
  return !IsVendorOperation(operation.type) && FindOperation(operation.type)->counts_rows;
}

class SubgraphPlanner {
 public:
  // `name` tells `part` from the other parts of its subgraph in the saved work.
  SubgraphPlanner(std::shared_ptr<const SubgraphFacts> facts, const SubgraphPart& part,
                  std::string_view name, Backend& backend, ModelWeights& weights,
                  const PrepareOptions& options)
      : facts_(std::move(facts)),
        subgraph_(facts_->subgraph()),
        part_(part),
        saved_kind_(Text(kCompiled, name)),
        backend_(backend),
        weights_(weights),
        options_(options),
        retained_(*facts_, weights),
        is_arithmetic_(FindShapeArithmetic(*facts_, part)),
        is_evaluated_(subgraph_.operands.size()),
        writer_(subgraph_.operands.size(), kNoStep),
        last_user_(subgraph_.operands.size(), kNoStep),
        is_output_(subgraph_.operands.size()) {}

  absl::StatusOr<SubgraphPlan> Plan() && {
    plan_ = {.index = facts_->index,
             .context = SubgraphContext(subgraph_, facts_->index),
             .operands = OperandMap<PlannedOperand>(subgraph_.operands.size()),
             .inputs = part_.inputs,
             .outputs = part_.outputs};
    for (const int32_t operand : part_.inputs) Expose(operand);
    for (const int32_t operand : part_.outputs) {
      is_output_[operand] = true;
      NNHAL_RETURN_IF_ERROR(UploadIfConstant(operand));
    }
    SplitIntoSteps();
    plan_.steps.resize(groups_.size());
    for (int32_t step = 0; step < std::ssize(groups_); ++step) {
      Checkpoint(1000);
      if (const int32_t first = groups_[step][0]; IsControlFlow(subgraph_.operations[first].type)) {
        NNHAL_ASSIGN_OR_RETURN(plan_.steps[step].work, PlanControlFlow(first));
      } else {
        SegmentOutline outline = Outline(step);
        for (const SegmentOutline::Input& input : outline.inputs) Expose(input.operand);
        for (const int32_t operand : outline.outputs) Expose(operand);
        NNHAL_ASSIGN_OR_RETURN(
            plan_.steps[step].work,
            Segment::Create(std::move(outline), *facts_, retained_,
                            {backend_, weights_, options_.tenant.memory},
                            SavedFor(options_, saved_kind_, facts_->index, first)));
      }
    }
    for (int32_t operand = 0; operand < std::ssize(subgraph_.operands); ++operand) {
      if (writer_[operand] == kNoStep || is_output_[operand]) continue;
      const bool stays_in_arena =
          writer_[operand] == last_user_[operand] && !IsControlFlowStep(writer_[operand]);
      if (stays_in_arena) continue;
      Expose(operand);
      plan_.steps[last_user_[operand]].last_uses.push_back(operand);
    }
    return std::move(plan_);
  }

 private:
  // Runs will handle it.
  void Expose(int32_t operand) {
    const Operand& declared = subgraph_.operands[operand];
    plan_.operands.Add(operand, {declared.element_size(), declared.shape()});
  }

  bool IsControlFlowStep(int32_t step) const {
    return IsControlFlow(subgraph_.operations[groups_[step][0]].type);
  }

  std::vector<int32_t> OperandsToRead(int32_t index) const {
    return driver::OperandsToRead(*facts_, index, is_arithmetic_[index]);
  }

  bool CanJoinLastStep(int32_t index) const {
    const Operation& operation = subgraph_.operations[index];
    if (groups_.empty() || IsControlFlow(operation.type)) return false;
    const Operation& previous = subgraph_.operations[groups_.back().back()];
    if (IsControlFlow(previous.type) || CountsRows(previous)) return false;
    return std::ranges::none_of(OperandsToRead(index), [&](int32_t operand) {
      return writer_[operand] == std::ssize(groups_) - 1 && !is_evaluated_[operand];
    });
  }

  void SplitIntoSteps() {
    for (const int32_t index : part_.operations) {
      Checkpoint(50);
      if (facts_->operations[index].state == OperationState::kFolded) continue;
      if (!CanJoinLastStep(index)) groups_.emplace_back();
      groups_.back().push_back(index);
      const auto step = static_cast<int32_t>(groups_.size() - 1);
      for (const int32_t operand : subgraph_.operations[index].inputs) last_user_[operand] = step;
      for (const int32_t operand : subgraph_.operations[index].outputs) {
        writer_[operand] = last_user_[operand] = step;
        is_evaluated_[operand] = is_arithmetic_[index];
      }
    }
  }

  SegmentOutline Outline(int32_t step) const {
    SegmentOutline outline = {.operations = groups_[step]};
    std::unordered_map<int32_t, size_t> input_positions;
    for (const int32_t index : outline.operations) {
      Checkpoint(100);
      const Operation& operation = subgraph_.operations[index];
      if (is_arithmetic_[index]) outline.arithmetic.push_back(index);
      for (const int32_t operand : operation.inputs) {
        if (writer_[operand] == step || facts_->operands[operand].is_constant() ||
            subgraph_.operands[operand].lifetime == OperandLifetime::kNoValue) {
          continue;
        }
        if (input_positions.emplace(operand, outline.inputs.size()).second)
          outline.inputs.push_back({operand});
      }
      for (const int32_t operand : OperandsToRead(index)) {
        if (const auto input = input_positions.find(operand); input != input_positions.end())
          outline.inputs[input->second].is_parameter = true;
      }
      for (const int32_t operand : operation.outputs) {
        if (last_user_[operand] == step && !is_output_[operand]) continue;
        if (CountsRows(operation)) outline.counted_outputs.push_back(outline.outputs.size());
        outline.outputs.push_back(operand);
      }
    }
    std::ranges::sort(outline.arithmetic);
    return outline;
  }

  absl::StatusOr<ControlFlowStep> PlanControlFlow(int32_t index) {
    const Operation& operation = subgraph_.operations[index];
    for (const int32_t operand : operation.inputs) NNHAL_RETURN_IF_ERROR(UploadIfConstant(operand));
    for (const int32_t operand : operation.outputs) Expose(operand);
    ControlFlowStep step = {.label = OperationLabel(subgraph_, index),
                            .results = operation.outputs};
    if (operation.type == OperationType::kIf) {
      const auto operands = IfOperands::Of(subgraph_, operation);
      step.kind = IfStep{operands.condition, operands.then_subgraph, operands.else_subgraph};
      step.values.assign(operands.values.begin(), operands.values.end());
    } else {
      const auto operands = WhileOperands::Of(subgraph_, operation);
      step.kind = WhileStep{facts_->operations[index].loop};
      step.values.assign(operands.values.begin(), operands.values.end());
    }
    return step;
  }

  absl::Status UploadIfConstant(int32_t operand) {
    const KnownOperand& tensor = facts_->operands[operand].tensor;
    Expose(operand);
    PlannedOperand& planned = plan_.operands[operand];
    if (tensor.constant == nullptr || planned.is_constant) return absl::OkStatus();
    planned.is_constant = true;
    planned.shape = tensor.shape();
    if (tensor.byte_size() == 0) return absl::OkStatus();
    const auto upload = [&]() -> absl::StatusOr<std::unique_ptr<Buffer>> {
      NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<Buffer> buffer, backend_.Allocate(tensor.byte_size()));
      NNHAL_RETURN_IF_ERROR(buffer->Write(0, std::span(tensor.constant.get(), tensor.byte_size())));
      return buffer;
    };
    const Tensor bytes = {{ElementType::kUint8, {tensor.byte_size()}}, tensor.constant};
    NNHAL_ASSIGN_OR_RETURN(
        const std::shared_ptr<const Buffer> shared,
        weights_.Get<Buffer>({&bytes}, Recipe("buffer"), tensor.byte_size(), upload));
    planned.constant = std::const_pointer_cast<Buffer>(shared);
    return absl::OkStatus();
  }

  const std::shared_ptr<const SubgraphFacts> facts_;
  const Subgraph& subgraph_;
  const SubgraphPart& part_;
  const std::string saved_kind_;
  Backend& backend_;
  ModelWeights& weights_;
  const PrepareOptions& options_;
  RetainedFacts retained_;
  const std::vector<bool> is_arithmetic_;     // By operation.
  std::vector<bool> is_evaluated_;            // By operand: whether such an operation writes it.
  std::vector<std::vector<int32_t>> groups_;  // The operations of each step.
  std::vector<int32_t> writer_;               // Steps, by operand.
  std::vector<int32_t> last_user_;
  std::vector<bool> is_output_;
  SubgraphPlan plan_;
};

// What a backend saved holds only for the graph that it was made from. That changes if other
// operations are folded, as when memory was short the last time, or a loop is rewritten otherwise.
void DropStaleCompilations(const ModelFacts& facts, SavedWork& saved) {
  std::vector<std::byte> states;
  const auto append = [&](const SubgraphFacts& subgraph) {
    for (const OperationFacts& operation : subgraph.operations) {
      states.push_back(static_cast<std::byte>(operation.state));
    }
  };
  const auto append_list = [&](std::vector<int32_t> list) {
    list.push_back(-1);
    std::ranges::copy(std::as_bytes(std::span(list)), std::back_inserter(states));
  };
  append(*facts.main);
  for (const auto& subgraph : facts.referenced) append(*subgraph);
  for (const auto& loop : facts.loops) {
    if (!loop->rewrite) continue;
    append_list({static_cast<int32_t>(loop->body)});
    for (const SubgraphPart* part : {&loop->rewrite->hoisted, &loop->rewrite->pass}) {
      append_list(part->operations);
      append_list(part->outputs);
    }
  }
  if (std::exchange(saved[kStates], states) == states) return;
  std::erase_if(saved, [](const auto& entry) { return entry.first.starts_with(kCompiled); });
}

// Leaves it empty if no work was worth saving.
void DropEmptyEntries(SavedWork& saved) {
  std::erase_if(saved, [](const auto& entry) { return entry.second.empty(); });
  if (saved.size() == saved.count(kStates)) saved.clear();
}

absl::Status PlanLoop(const ModelFacts& facts, std::shared_ptr<const loops::Loop> loop,
                      Backend& backend, const PrepareOptions& options, ModelPlan& model) {
  loops::LoopPlan& plan = model.loops.emplace_back(loops::LoopPlan{std::move(loop)});
  if (!plan.loop->rewrite) return absl::OkStatus();
  const std::shared_ptr<const SubgraphFacts>& body = facts.referenced[plan.loop->body];
  const auto add = [&](const SubgraphPart& part) -> absl::StatusOr<int64_t> {
    const int64_t index = std::ssize(model.referenced);
    NNHAL_ASSIGN_OR_RETURN(
        model.referenced.emplace_back(),
        SubgraphPlanner(body, part, Text(" part ", index), backend, *model.weights, options)
            .Plan());
    return index;
  };
  NNHAL_ASSIGN_OR_RETURN(plan.hoisted, add(plan.loop->rewrite->hoisted));
  NNHAL_ASSIGN_OR_RETURN(plan.pass, add(plan.loop->rewrite->pass));
  const std::vector<SubgraphStep>& steps = model.referenced.back().steps;
  const auto* segment =
      steps.size() == 1 ? std::get_if<std::unique_ptr<Segment>>(&steps[0].work) : nullptr;
  return segment != nullptr ? loops::PlanRepeat(**segment, *body, backend, *model.weights, plan)
                            : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<const ModelPlan>> PlanAll(const ModelFacts& facts, Backend& backend,
                                                         std::unique_ptr<ModelWeights> weights,
                                                         const PrepareOptions& options) {
  if (options.saved_work != nullptr) DropStaleCompilations(facts, *options.saved_work);
  auto plan = std::make_unique<ModelPlan>();
  plan->weights = std::move(weights);
  const auto plan_whole = [&](const std::shared_ptr<const SubgraphFacts>& subgraph) {
    return SubgraphPlanner(subgraph, AllOf(subgraph->subgraph()), "", backend, *plan->weights,
                           options)
        .Plan();
  };
  NNHAL_ASSIGN_OR_RETURN(plan->main, plan_whole(facts.main));
  for (const auto& subgraph : facts.referenced) {
    NNHAL_ASSIGN_OR_RETURN(plan->referenced.emplace_back(), plan_whole(subgraph),
                           SubgraphContext(subgraph->subgraph(), subgraph->index));
  }
  for (const auto& loop : facts.loops) {
    NNHAL_RETURN_IF_ERROR(PlanLoop(facts, loop, backend, options, *plan),
                          plan->referenced[loop->body].context);
  }
  if (options.saved_work != nullptr) DropEmptyEntries(*options.saved_work);
  return plan;
}

}  // namespace

absl::StatusOr<std::unique_ptr<const ModelPlan>> PlanModel(const ModelFacts& facts,
                                                           Backend& backend,
                                                           std::unique_ptr<ModelWeights> weights,
                                                           const PrepareOptions& options) {
  return Supervise([&] { return CheckStillWanted(options); },
                   [&] { return PlanAll(facts, backend, std::move(weights), options); });
}

}  // namespace nnhal::driver
