#include "client/compiled_model.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "client/staging_area.h"
#include "hal/status.h"

namespace nnhal {
namespace {

// The first guess for an output of unknown size.
constexpr int64_t kInitialRoom = 4096;

// A daemon need not know every shape when the first output turns out too small.
constexpr int kMaxAttempts = 8;

absl::Status CheckInput(const Array& array, const InterfaceOperand& expected) {
  if (array.info.type != expected.type) {
    return InvalidArgument("must be ", expected.type, ", got ", array.info.type);
  }
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(expected.type, array.info.dimensions));
  if (size == 0)
    return expected.omissible ? absl::OkStatus() : InvalidArgument("is required, but is empty");
  if (!Satisfies(array.info.dimensions, expected.dimensions)) {
    return InvalidArgument("must have shape ", ShapeText(expected.dimensions), ", got ",
                           ShapeText(array.info.dimensions));
  }
  if (std::ssize(array.bytes) != size) {
    return InvalidArgument("shape ", ShapeText(array.info.dimensions), " needs ", size,
                           " bytes, got ", array.bytes.size());
  }
  return absl::OkStatus();
}

}  // namespace

struct CompiledModel::State {
  State(std::shared_ptr<PreparedModel> model, DeviceInfo info)
      : prepared(std::move(model)), device(std::move(info)) {
    for (const InterfaceOperand& output : prepared->interface().outputs) {
      const bool is_known = IsFullyKnown(output.type, output.dimensions);
      output_room.push_back(is_known ? output.byte_size() : kInitialRoom);
    }
  }

  StagingArea TakeStagingArea() {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return {};
    StagingArea area = std::move(idle.back());
    idle.pop_back();
    return area;
  }

  void KeepStagingArea(StagingArea area) {
    const std::scoped_lock lock(mutex);
    idle.push_back(std::move(area));
  }

  // Arrays with as much room as the outputs have needed so far.
  std::vector<Array> AllocateOutputs() {
    const std::scoped_lock lock(mutex);
    std::vector<Array> arrays(output_room.size());
    for (size_t i = 0; i < arrays.size(); ++i) arrays[i].bytes.resize(output_room[i]);
    return arrays;
  }

  // `needed` is 0 if the daemon does not know yet.
  void GrowOutput(size_t index, int64_t needed) {
    const std::scoped_lock lock(mutex);
    int64_t& room = output_room[index];
    room = needed > 0 ? std::max(room, needed) : std::min(2 * room, kMaxOperandBytes);
  }

  const std::shared_ptr<PreparedModel> prepared;
  const DeviceInfo device;
  std::mutex mutex;
  std::vector<StagingArea> idle;  // Each run in flight has one of its own.
  std::vector<int64_t> output_room;
};

CompiledModel::CompiledModel(std::shared_ptr<PreparedModel> prepared, DeviceInfo device)
    : state_(std::make_shared<State>(std::move(prepared), std::move(device))) {}

const DeviceInfo& CompiledModel::device() const { return state_->device; }

const std::vector<InterfaceOperand>& CompiledModel::inputs() const {
  return state_->prepared->interface().inputs;
}

const std::vector<InterfaceOperand>& CompiledModel::outputs() const {
  return state_->prepared->interface().outputs;
}

absl::StatusOr<std::vector<Array>> CompiledModel::Run(const std::vector<Array>& inputs,
                                                      const ExecuteOptions& options) const {
  if (inputs.size() != this->inputs().size()) {
    return InvalidArgument("the model takes ", Counted(std::ssize(this->inputs()), "input"),
                           ", got ", inputs.size());
  }
  std::vector<InputBuffer> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckInput(inputs[i], this->inputs()[i]), "input ", i);
    sources.push_back({inputs[i].bytes, inputs[i].info.dimensions});
  }
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    std::vector<Array> arrays = state_->AllocateOutputs();
    std::vector<OutputBuffer> targets;
    targets.reserve(arrays.size());
    for (Array& array : arrays) targets.push_back({array.bytes});
    NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, RunOn(sources, targets, options));
    for (size_t i = 0; i < arrays.size(); ++i) {
      const auto& [shape, is_sufficient] = result.output_shapes[i];
      arrays[i].info = outputs()[i].WithShape(shape);
      if (is_sufficient) {
        arrays[i].bytes.resize(arrays[i].info.byte_size());
      } else {
        state_->GrowOutput(i, arrays[i].info.byte_size());
      }
    }
    if (result.outputs_sufficient()) return arrays;
  }
  return MakeStatus(ErrorStatus::kOutputInsufficientSize, "the outputs grow with every attempt");
}

absl::StatusOr<ExecutionResult> CompiledModel::RunOn(std::span<const InputBuffer> inputs,
                                                     std::span<const OutputBuffer> outputs,
                                                     const ExecuteOptions& options) const {
  StagingArea area = state_->TakeStagingArea();
  absl::StatusOr<ExecutionResult> result = area.Run(*state_->prepared, inputs, outputs, options);
  state_->KeepStagingArea(std::move(area));
  return result;
}

}  // namespace nnhal
