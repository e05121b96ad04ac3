#include "client/instance.h"

#include <set>
#include <string>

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
  if (link.input < 0 || link.input >= std::ssize(model.inputs()) ||
      link.output < StateLink::kNoOutput || link.output >= std::ssize(model.outputs())) {
    return InvalidArgument("the model has no input ", link.input, " or no output ", link.output);
  }
  const InterfaceOperand& input = model.inputs()[link.input];
  if (link.output != StateLink::kNoOutput) {
    const ModelInterface& interface = model.prepared()->interface();
    const InterfaceOperand& output = model.outputs()[link.output];
    if (!SameEncoding(input, output) || !MergeShapes(input.shape(), output.shape())) {
      return InvalidArgument(interface.Label(Direction::kOutput, link.output), " is ", output,
                             ", so it cannot feed ", interface.Label(Direction::kInput, link.input),
                             ", which is ", input);
    }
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
    if (link.output != StateLink::kNoOutput && !outputs.insert(link.output).second) {
      return InvalidArgument("output ", link.output, " is fed back twice");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Instance> Instance::Create(const CompiledModel& model, std::vector<StateLink> links,
                                          StatePlace place) {
  return CreateIn(std::make_shared<StateStore>(place), model, std::move(links));
}

absl::StatusOr<Instance> Instance::Join(const CompiledModel& model,
                                        std::vector<StateLink> links) const {
  return CreateIn(keeper_->store(), model, std::move(links));
}

absl::StatusOr<Instance> Instance::CreateIn(std::shared_ptr<StateStore> store,
                                            const CompiledModel& model,
                                            std::vector<StateLink> links) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  NNHAL_RETURN_IF_ERROR(CheckLinks(links, model));
  const bool has_state = !links.empty();
  NNHAL_ASSIGN_OR_RETURN(
      const std::shared_ptr<StateKeeper> keeper,
      StateKeeper::Create(std::move(store), model.prepared(), model.owner(), std::move(links)));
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
  for (const auto& [index, value] : values) {
    if (index >= links().size())
      return InvalidArgument("there is no state ", index, " among ", links().size());
    const StateLink& link = links()[index];
    InterfaceOperand input = keeper_->model().interface().inputs[link.input];
    input.omissible = false;
    NNHAL_RETURN_IF_ERROR(CheckInput(value, input), StateLabel(index, link));
  }
  return keeper_->Set(values);
}

int64_t Instance::copied_state_bytes() const { return keeper_->copied_bytes(); }

}  // namespace nnhal
