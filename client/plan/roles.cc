#include "client/plan/roles.h"

#include <algorithm>
#include <set>
#include <utility>

#include "client/plan/planned_model.h"
#include "hal/base/status.h"
#include "hal/operations/general/control_flow.h"

namespace nnhal::plan {
namespace {

class RoleFinder {
 public:
  explicit RoleFinder(const Plan& plan) : plan_(plan) {}

  void Follow(int64_t subgraph, int32_t operand) {
    if (!visited_.emplace(subgraph, operand).second) return;
    const Block& block = plan_.blocks.at(subgraph);
    for (const PlanStep& step : block.steps) {
      if (step.place == kInterpreted) {
        FollowInto(block.subgraph, step, operand);
        continue;
      }
      for (const Direction direction : {Direction::kInput, Direction::kOutput}) {
        const auto& operands = direction == Direction::kInput ? step.inputs : step.outputs;
        const auto index = std::ranges::find(operands, operand) - operands.begin();
        if (index < std::ssize(operands)) {
          roles.push_back({&step, direction, static_cast<int32_t>(index)});
        }
      }
    }
  }

  std::vector<StepRole> roles;

 private:
  void FollowInto(const Subgraph& outer, const PlanStep& step, int32_t operand) {
    const Operation& operation = outer.operations[step.operations[0]];
    const bool is_if = operation.type == OperationType::kIf;
    const std::span<const int32_t> values = is_if ? IfOperands::Of(outer, operation).values
                                                  : WhileOperands::Of(outer, operation).values;
    for (const int64_t index : step.subgraphs) {
      const Subgraph& inner = plan_.blocks.at(index).subgraph;
      for (size_t i = 0; i < values.size(); ++i) {
        if (values[i] == operand) Follow(index, inner.inputs[i]);
      }
      for (size_t i = 0; is_if && i < operation.outputs.size(); ++i) {
        if (operation.outputs[i] == operand) Follow(index, inner.outputs[i]);
      }
    }
  }

  const Plan& plan_;
  std::set<std::pair<int64_t, int32_t>> visited_;
};

}  // namespace

std::vector<StepRole> RolesOf(const Plan& plan, Direction direction, int32_t index) {
  const Subgraph& main = plan.main().subgraph;
  RoleFinder finder(plan);
  finder.Follow(kMainSubgraph,
                (direction == Direction::kInput ? main.inputs : main.outputs)[index]);
  return std::move(finder.roles);
}

bool CanKeepOnDevice(const PreparedModel& model, int32_t input, int32_t output) {
  const auto* planned = dynamic_cast<const PlannedModel*>(&model);
  if (planned == nullptr) return true;
  const Plan& plan = planned->plan();
  if (plan.blocks.size() > 1) return false;  // IF and WHILE would copy it through this process.
  const std::vector<StepRole> of_old = RolesOf(plan, Direction::kInput, input);
  const std::vector<StepRole> of_new = RolesOf(plan, Direction::kOutput, output);
  if (of_old.empty() || of_new.empty() || of_old.back().step != of_new.front().step) return false;
  const auto is_there = [&](const StepRole& role) {
    return role.step->place == of_new.front().step->place;
  };
  return std::ranges::all_of(of_old, is_there) && std::ranges::all_of(of_new, is_there);
}

absl::StatusOr<std::shared_ptr<DriverBuffer>> AllocateForSteps(
    const ValidatedAllocation& allocation, std::span<const std::shared_ptr<Device>> devices) {
  Allocation of_steps = {.dimensions = allocation.operand().dimensions,
                         .is_state = allocation->is_state};
  std::shared_ptr<Device> owner;
  bool has_one_owner = true;
  RoleSet listed;
  const auto add = [&](const std::shared_ptr<Device>& device,
                       std::shared_ptr<const PreparedModel> model, Direction direction,
                       int32_t index, float probability) {
    if (owner == nullptr) owner = device;
    has_one_owner = has_one_owner && device == owner;
    if (!listed.emplace(model->interface().id, direction, index).second) return;
    (direction == Direction::kInput ? of_steps.input_roles : of_steps.output_roles)
        .push_back({static_cast<int32_t>(of_steps.models.size()), index, probability});
    of_steps.models.push_back(std::move(model));
  };
  for (const Direction direction : {Direction::kInput, Direction::kOutput}) {
    for (const auto& [model_index, io_index, probability] :
         direction == Direction::kInput ? allocation->input_roles : allocation->output_roles) {
      const auto& model = allocation->models[model_index];
      const auto* planned = dynamic_cast<const PlannedModel*>(model.get());
      if (planned == nullptr) {
        add(devices[model_index], model, direction, io_index, probability);
        continue;
      }
      for (const StepRole& role : RolesOf(planned->plan(), direction, io_index)) {
        add(planned->plan().candidates[role.step->place].device, role.step->prepared,
            role.direction, role.index, probability);
      }
    }
  }
  if (owner == nullptr) return InvalidArgument("no device reads or writes that argument");
  if (!has_one_owner) return InvalidArgument("its roles are on more than one device");
  NNHAL_ASSIGN_OR_RETURN(const ValidatedAllocation validated,
                         ValidateAllocation(std::move(of_steps)));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<DriverBuffer> buffer, owner->Allocate(validated));
  buffer->AddRoles(allocation.roles());
  return buffer;
}

}  // namespace nnhal::plan
