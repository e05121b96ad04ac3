#include "client/instance.h"

#include <set>
#include <string>

#include "client/plan/roles.h"
#include "client/transport/fork_guard.h"
#include "client/transport/state/state_keeper.h"
#include "hal/base/status.h"
#include "hal/device/fenced_run.h"

namespace nnhal {
namespace {

// What is left of a model once a keeper supplies its state.
class KeptModel final : public PreparedModel {
 public:
  explicit KeptModel(std::shared_ptr<StateKeeper> keeper)
      : PreparedModel(keeper->CallersInterface()), keeper_(std::move(keeper)) {}

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) const override {
    NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
    return keeper_->Run(request, options);
  }

  // A thread of this process waits, since only it knows what state the run will find.
  absl::StatusOr<std::shared_ptr<FencedRun>> ExecuteFenced(const ValidatedRequest& request,
                                                           const ExecuteOptions& options,
                                                           FenceOptions fences) const override {
    NNHAL_RETURN_IF_ERROR(CheckIsMine(request));
    NNHAL_RETURN_IF_ERROR(ValidateForFencedRun(request, interface()));
    const auto run = [self = shared_from_this(), request](const ExecuteOptions& now) {
      return self->Execute(request, now);
    };
    return StartFencedRun({run}, options, std::move(fences));
  }

  absl::StatusOr<ModelDescription> Describe() const override { return keeper_->model().Describe(); }

 private:
  const std::shared_ptr<StateKeeper> keeper_;
};

absl::Status CheckLink(const StateLink& link, const CompiledModel& model) {
  if (link.input < 0 || link.input >= std::ssize(model.inputs()) || link.output < 0 ||
      link.output >= std::ssize(model.outputs())) {
    return InvalidArgument("the model has no input ", link.input, " or no output ", link.output);
  }
  const InterfaceOperand& input = model.inputs()[link.input];
  const InterfaceOperand& output = model.outputs()[link.output];
  if (!SameEncoding(input, output) || !MergeShapes(input.shape(), output.shape())) {
    return InvalidArgument("output ", link.output, " is ", output, ", so it cannot feed input ",
                           link.input, ", which is ", input);
  }
  if (!link.initial.bytes.empty()) return CheckInput(link.initial, input);
  const Dimensions& shape = link.initial.info.dimensions;
  if (Satisfies(shape, input.shape())) return CheckedByteSize(input, shape).status();
  return InvalidArgument("it starts with the shape ", ShapeText(shape), ", but is ", input);
}

absl::Status CheckLinks(std::span<const StateLink> links, const CompiledModel& model) {
  std::set<int32_t> inputs;
  std::set<int32_t> outputs;
  for (size_t i = 0; i < links.size(); ++i) {
    const StateLink& link = links[i];
    NNHAL_RETURN_IF_ERROR(CheckLink(link, model), StateLabel(i, link));
    if (!inputs.insert(link.input).second)
      return InvalidArgument("input ", link.input, " is fed twice");
    if (!outputs.insert(link.output).second) {
      return InvalidArgument("output ", link.output, " is fed back twice");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<DriverBuffer>> AllocateState(
    const StateLink& link, const std::shared_ptr<PreparedModel>& model,
    const std::shared_ptr<Device>& device) {
  NNHAL_ASSIGN_OR_RETURN(const ValidatedAllocation allocation,
                         ValidateAllocation({.models = {model},
                                             .input_roles = {{.io_index = link.input}},
                                             .output_roles = {{.io_index = link.output}},
                                             .is_state = true}));
  return plan::AllocateForSteps(allocation, std::span(&device, 1));
}

}  // namespace

absl::StatusOr<Instance> Instance::Create(const CompiledModel& model, std::vector<StateLink> links,
                                          StatePlace place) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  NNHAL_RETURN_IF_ERROR(CheckLinks(links, model));
  std::vector<std::shared_ptr<DriverBuffer>> buffers(links.size());
  for (size_t i = 0; i < links.size() && place == StatePlace::kDevice; ++i) {
    if (!plan::CanKeepOnDevice(*model.prepared(), links[i].input, links[i].output)) continue;
    NNHAL_ASSIGN_OR_RETURN(buffers[i], AllocateState(links[i], model.prepared(), model.owner()),
                           StateLabel(i, links[i]));
  }
  const bool has_state = !links.empty();
  auto keeper = std::make_shared<StateKeeper>(model.prepared(), std::move(links), buffers);
  NNHAL_RETURN_IF_ERROR(keeper->Reset());
  // Without state, runs need not take turns.
  return Instance(
      has_state ? CompiledModel(std::make_shared<KeptModel>(keeper), model.owner()) : model,
      keeper);
}

const std::vector<StateLink>& Instance::links() const { return keeper_->links(); }

absl::Status Instance::ResetState() const {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  return keeper_->Reset();
}

absl::StatusOr<std::vector<Array>> Instance::GetState() const {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  return keeper_->Get();
}

absl::Status Instance::SetState(const std::map<size_t, Array>& values) const {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  std::vector<const Array*> by_link(links().size());
  for (const auto& [index, value] : values) {
    if (index >= by_link.size())
      return InvalidArgument("there is no state ", index, " among ", by_link.size());
    const StateLink& link = links()[index];
    InterfaceOperand input = keeper_->model().interface().inputs[link.input];
    input.omissible = false;
    NNHAL_RETURN_IF_ERROR(CheckInput(value, input), StateLabel(index, link));
    by_link[index] = &value;
  }
  return keeper_->Set(by_link);
}

int64_t Instance::copied_state_bytes() const { return keeper_->copied_bytes(); }

}  // namespace nnhal
