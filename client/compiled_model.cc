#include "client/compiled_model.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "client/plan/roles.h"
#include "client/transport/fork_guard.h"
#include "client/transport/remote/remote_run.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/base/thread.h"
#include "hal/validation/names.h"

namespace nnhal {
namespace {

// After a peak of concurrent runs, the staging areas and bursts beyond this many are freed.
constexpr size_t kMostIdle = 16;

// An optional argument is left out by passing it empty. `array` has a shape within the limits.
bool IsLeftOut(const Array& array, const InterfaceOperand& expected) {
  return expected.omissible && array.info.element_count() == 0;
}

}  // namespace

absl::Status CheckInput(const Array& array, const InterfaceOperand& input) {
  if (array.info.type != input.type) {
    return InvalidArgument("must be ", input.type, ", got ", array.info.type);
  }
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(input, array.info.dimensions));
  if (!IsLeftOut(array, input) && !Satisfies(array.info.dimensions, input.shape())) {
    return InvalidArgument("must have shape ", ShapeText(input.dimensions), ", got ",
                           ShapeText(array.info.dimensions));
  }
  if (std::ssize(array.bytes) != size) {
    return InvalidArgument("shape ", ShapeText(array.info.dimensions), " needs ", size,
                           " bytes, got ", array.bytes.size());
  }
  return absl::OkStatus();
}

InputBuffer InputBufferOf(const Array& array, const InterfaceOperand& input) {
  const Dimensions& shape = array.info.dimensions;
  const bool is_exact = input.is_tensor() && NeedsToBeExact(shape) && !IsLeftOut(array, input);
  return {.bytes = array.bytes, .dimensions = shape, .is_exact = is_exact};
}

struct CompiledModel::State {
  State(std::shared_ptr<PreparedModel> model, std::shared_ptr<Device> its_device)
      : prepared(std::move(model)), device(std::move(its_device)) {}

  // Null if there is none. The one used last comes first, since it is set up for the same run.
  template <typename T>
  std::unique_ptr<T> Take(std::vector<std::unique_ptr<T>>& idle) {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return nullptr;
    std::unique_ptr<T> taken = std::move(idle.back());
    idle.pop_back();
    return taken;
  }

  template <typename T>
  void Keep(std::vector<std::unique_ptr<T>>& idle, std::unique_ptr<T> used) {
    const std::scoped_lock lock(mutex);
    if (idle.size() < kMostIdle) idle.push_back(std::move(used));
  }

  // Each lends `use` one for the length of a run.
  template <typename Use>
  auto WithArea(const Use& use) {
    std::unique_ptr<StagingArea> area = Take(idle_areas);
    if (area == nullptr) area = std::make_unique<StagingArea>();
    auto result = use(*area);
    area->ForgetCallersPools();
    Keep(idle_areas, std::move(area));
    return result;
  }

  template <typename Use>
  auto WithBurst(const Use& use) {
    std::unique_ptr<Burst> burst = Take(idle_bursts);
    if (burst == nullptr) burst = prepared->CreateBurst();
    auto result = use(*burst);
    Keep(idle_bursts, std::move(burst));
    return result;
  }

  const std::shared_ptr<PreparedModel> prepared;
  const std::shared_ptr<Device> device;
  std::mutex mutex;
  std::vector<std::unique_ptr<StagingArea>> idle_areas;  // Each run in flight has one of each.
  std::vector<std::unique_ptr<Burst>> idle_bursts;
};

CompiledModel::CompiledModel(std::shared_ptr<PreparedModel> prepared,
                             std::shared_ptr<Device> device)
    : state_(std::make_shared<State>(std::move(prepared), std::move(device))) {}

const DeviceInfo& CompiledModel::device() const { return state_->device->info(); }

const std::shared_ptr<Device>& CompiledModel::owner() const { return state_->device; }

const std::shared_ptr<PreparedModel>& CompiledModel::prepared() const { return state_->prepared; }

const std::vector<InterfaceOperand>& CompiledModel::inputs() const {
  return state_->prepared->interface().inputs;
}

const std::vector<InterfaceOperand>& CompiledModel::outputs() const {
  return state_->prepared->interface().outputs;
}

absl::StatusOr<std::vector<Array>> CompiledModel::Run(const std::vector<Array>& inputs,
                                                      const ExecuteOptions& options) const {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  if (inputs.size() != this->inputs().size()) {
    return InvalidArgument("the model takes ", Counted(std::ssize(this->inputs()), "input"),
                           ", got ", inputs.size(), NameList(this->inputs()));
  }
  std::vector<InputBuffer> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const InterfaceOperand& expected = this->inputs()[i];
    NNHAL_RETURN_IF_ERROR(CheckInput(inputs[i], expected),
                          prepared()->interface().Label(Direction::kInput, i));
    sources.push_back(InputBufferOf(inputs[i], expected));
  }
  std::vector<Array> arrays;
  arrays.reserve(outputs().size());
  const auto receive = [&](size_t i, const Dimensions& shape, std::span<const std::byte> bytes) {
    arrays.push_back({outputs()[i].WithExactShape(shape), {bytes.begin(), bytes.end()}});
  };
  NNHAL_RETURN_IF_ERROR(RunFor(receive, sources, options));
  return arrays;
}

absl::Status CompiledModel::RunFor(OutputReceiver receiver, std::span<const InputBuffer> inputs,
                                   const ExecuteOptions& options) const {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  const Patience patience(options);
  return state_->WithArea([&](StagingArea& area) {
    return state_->WithBurst([&](Burst& burst) {
      return area.RunFor(receiver, burst, prepared()->interface(), inputs, options);
    });
  });
}

absl::StatusOr<ExecutionResult> CompiledModel::RunOn(std::span<const InputBuffer> inputs,
                                                     std::span<const OutputBuffer> outputs,
                                                     const ExecuteOptions& options) const {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  const Patience patience(options);
  return state_->WithArea(
      [&](StagingArea& area) { return RunThrough(area, inputs, outputs, options); });
}

absl::StatusOr<ExecutionResult> CompiledModel::RunThrough(StagingArea& area,
                                                          std::span<const InputBuffer> inputs,
                                                          std::span<const OutputBuffer> outputs,
                                                          const ExecuteOptions& options) const {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  const Patience patience(options);
  const ModelInterface& interface = prepared()->interface();
  NNHAL_RETURN_IF_ERROR(area.Bind(interface, inputs, outputs));
  return state_->WithBurst(
      [&](Burst& burst) { return area.Run(burst, interface, inputs, outputs, options); });
}

PendingRun CompiledModel::RunAsync(std::vector<Array> inputs, ExecuteOptions options) const {
  PendingRun pending;
  auto thread = StartThread([state = pending.state_, model = std::optional(*this),
                             inputs = std::move(inputs), options = std::move(options)]() mutable {
    absl::StatusOr<std::vector<Array>> outputs = std::exchange(model, {})->Run(inputs, options);
    if (outputs.ok()) state->outputs.swap(*outputs);
    state->done.Signal(outputs.status());
  });
  if (thread.ok()) {
    thread->detach();
  } else {
    pending.state_->done.Signal(thread.status());
  }
  return pending;
}

absl::StatusOr<std::shared_ptr<FencedRun>> CompiledModel::Start(
    std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs, FenceOptions fences,
    const ExecuteOptions& options) const {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  StagingArea area;
  NNHAL_RETURN_IF_ERROR(area.Bind(prepared()->interface(), inputs, outputs));
  if (std::ranges::none_of(inputs, &InputBuffer::is_copied) &&
      std::ranges::none_of(outputs, &OutputBuffer::is_copied)) {
    return prepared()->ExecuteFenced(area.request(), options, std::move(fences));
  }
  // Inputs may be copied only after the wait, and outputs must be before the signal.
  NNHAL_RETURN_IF_ERROR(ValidateForFencedRun(area.request(), prepared()->interface()));
  const auto run = [model = *this, inputs = std::vector(inputs.begin(), inputs.end()),
                    outputs = std::vector(outputs.begin(), outputs.end())](const auto& now) {
    return model.RunOn(inputs, outputs, now);
  };
  return StartFencedRun(remote::WorkOfThisProcess(*area.request(), run), options,
                        std::move(fences));
}

absl::StatusOr<ValidatedAllocation> DescribeBuffer(std::span<const BufferUse> uses,
                                                   Dimensions shape) {
  Allocation allocation = {std::move(shape)};
  for (const auto& [model, direction, index, probability] : uses) {
    (direction == Direction::kInput ? allocation.input_roles : allocation.output_roles)
        .push_back({static_cast<int32_t>(allocation.models.size()), index, probability});
    allocation.models.push_back(model.prepared());
  }
  return ValidateAllocation(std::move(allocation));
}

absl::StatusOr<std::shared_ptr<DriverBuffer>> AllocateBuffer(std::span<const BufferUse> uses,
                                                             Dimensions shape) {
  NNHAL_ASSIGN_OR_RETURN(const auto allocation, DescribeBuffer(uses, std::move(shape)));
  std::vector<std::shared_ptr<Device>> devices;
  for (const BufferUse& use : uses) devices.push_back(use.model.owner());
  return plan::AllocateForSteps(allocation, devices);
}

}  // namespace nnhal
