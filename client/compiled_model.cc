#include "client/compiled_model.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "hal/status.h"

namespace nnhal {
namespace {

// The first guess for an output of unknown size.
constexpr int64_t kInitialRoom = 4096;

// A daemon need not know every shape when the first output turns out too small.
constexpr int kMaxAttempts = 8;

// The shared memory of one run in flight, which remembers how much room the outputs needed.
struct Workspace {
  std::shared_ptr<Memory> pool;
  std::vector<int64_t> output_room;
};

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

// Lays out the arguments in the workspace, growing it if need be, and copies the inputs there.
absl::StatusOr<Request> BuildRequest(const std::vector<Array>& inputs, Workspace& workspace) {
  int64_t end = 0;
  const auto place = [&](int64_t length) {
    const int64_t offset = std::exchange(end, RoundUp(end + length, kPreferredAlignment));
    return DataLocation{.offset = offset, .length = length, .padding = end - offset - length};
  };
  Request request;
  for (const Array& input : inputs) {
    request.inputs.push_back(input.bytes.empty()
                                 ? RequestArgument{.has_no_value = true}
                                 : RequestArgument{.location = place(std::ssize(input.bytes)),
                                                   .dimensions = input.info.dimensions});
  }
  for (const int64_t room : workspace.output_room) {
    request.outputs.push_back({.location = place(room)});
  }
  if (workspace.pool == nullptr || workspace.pool->size() < end) {
    NNHAL_ASSIGN_OR_RETURN(workspace.pool, Memory::CreateShared(end));
  }
  request.pools = {workspace.pool};
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::ranges::copy(inputs[i].bytes, workspace.pool->data() + request.inputs[i].location.offset);
  }
  return request;
}

absl::StatusOr<std::vector<Array>> RunIn(Workspace& workspace, const PreparedModel& model,
                                         const std::vector<Array>& inputs,
                                         const ExecuteOptions& options) {
  const ModelInterface& interface = model.interface();
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    NNHAL_ASSIGN_OR_RETURN(Request unchecked, BuildRequest(inputs, workspace));
    NNHAL_ASSIGN_OR_RETURN(const auto request, ValidateRequest(std::move(unchecked), interface));
    NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, model.Execute(request, options));
    const bool has_values = result.outputs_sufficient();
    std::vector<Array> outputs;
    for (size_t i = 0; i < interface.outputs.size(); ++i) {
      OperandInfo info = interface.outputs[i].WithShape(result.output_shapes[i].dimensions);
      const int64_t size = info.byte_size();
      if (has_values) {
        const std::byte* data = workspace.pool->data() + request->outputs[i].location.offset;
        outputs.push_back({std::move(info), {data, data + size}});
      } else if (!result.output_shapes[i].is_sufficient) {
        int64_t& room = workspace.output_room[i];
        room = std::min(std::max(size, 2 * room), kMaxOperandBytes);
      }
    }
    if (has_values) return outputs;
  }
  return MakeStatus(ErrorStatus::kOutputInsufficientSize, "the outputs grow with every attempt");
}

}  // namespace

struct CompiledModel::State {
  State(std::shared_ptr<PreparedModel> model, DeviceInfo info)
      : prepared(std::move(model)), device(std::move(info)) {}

  Workspace TakeWorkspace() {
    const std::scoped_lock lock(mutex);
    Workspace workspace;
    if (idle.empty()) {
      for (const InterfaceOperand& output : prepared->interface().outputs) {
        const bool is_known = IsFullyKnown(output.type, output.dimensions);
        workspace.output_room.push_back(is_known ? output.byte_size() : kInitialRoom);
      }
    } else {
      workspace = std::move(idle.back());
      idle.pop_back();
    }
    return workspace;
  }

  void KeepWorkspace(Workspace workspace) {
    const std::scoped_lock lock(mutex);
    idle.push_back(std::move(workspace));
  }

  const std::shared_ptr<PreparedModel> prepared;
  const DeviceInfo device;
  std::mutex mutex;
  std::vector<Workspace> idle;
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

const std::shared_ptr<PreparedModel>& CompiledModel::prepared() const { return state_->prepared; }

absl::StatusOr<std::vector<Array>> CompiledModel::Run(const std::vector<Array>& inputs,
                                                      const ExecuteOptions& options) const {
  if (inputs.size() != this->inputs().size()) {
    return InvalidArgument("the model takes ", Counted(std::ssize(this->inputs()), "input"),
                           ", got ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckInput(inputs[i], this->inputs()[i]), "input ", i);
  }
  Workspace workspace = state_->TakeWorkspace();
  absl::StatusOr<std::vector<Array>> outputs = RunIn(workspace, *state_->prepared, inputs, options);
  state_->KeepWorkspace(std::move(workspace));
  return outputs;
}

}  // namespace nnhal
