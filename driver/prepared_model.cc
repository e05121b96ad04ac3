#include "driver/prepared_model.h"

#include <span>
#include <utility>

#include "hal/status.h"

namespace nnhal::driver {
namespace {

// After a burst of concurrent runs, the arenas beyond this many are freed.
constexpr size_t kMaxIdleInterpreters = 4;

std::span<std::byte> BytesOf(const Request& request, const DataLocation& location) {
  return std::span(request.pools[location.pool_index]->data() + location.offset, location.length);
}

}  // namespace

DriverPreparedModel::DriverPreparedModel(PoolImporter importer,
                                         std::shared_ptr<const ModelInterface> interface,
                                         std::unique_ptr<const ModelPlan> plan)
    : importer_(std::move(importer)), interface_(std::move(interface)), plan_(std::move(plan)) {}

absl::StatusOr<ExecutionResult> DriverPreparedModel::Execute(const ValidatedRequest& request,
                                                             const ExecuteOptions& options) const {
  const auto start = options.measure_timing ? BootClock::now() : BootClock::time_point();
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  if (!request.IsFor(*interface_)) {
    return InvalidArgument("the request was validated for another model");
  }
  std::unique_ptr<Interpreter> interpreter = TakeInterpreter();
  NNHAL_RETURN_IF_ERROR(BindInputs(*request, *interpreter));
  NNHAL_RETURN_IF_ERROR(BindOutputs(*request, *interpreter));
  NNHAL_RETURN_IF_ERROR(interpreter->Run(options));

  NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, DeliverOutputs(*request, *interpreter));
  for (size_t i = 0; i < request->outputs.size(); ++i) interpreter->output(i) = {};
  for (size_t i = 0; i < request->inputs.size(); ++i) interpreter->input(i) = {};
  if (options.measure_timing && result.outputs_sufficient()) {
    result.timing = Timing{interpreter->time_on_device(), BootClock::now() - start};
  }
  KeepInterpreter(std::move(interpreter));
  return result;
}

std::unique_ptr<Interpreter> DriverPreparedModel::TakeInterpreter() const {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return std::make_unique<Interpreter>(*plan_, importer_.backend());
  std::unique_ptr<Interpreter> interpreter = std::move(idle_.back());
  idle_.pop_back();
  return interpreter;
}

void DriverPreparedModel::KeepInterpreter(std::unique_ptr<Interpreter> interpreter) const {
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < kMaxIdleInterpreters) idle_.push_back(std::move(interpreter));
}

absl::Status DriverPreparedModel::BindInputs(const Request& request,
                                             Interpreter& interpreter) const {
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const auto& [omitted, location, dimensions] = request.inputs[i];
    Value& value = interpreter.input(i);
    value.omitted = omitted;
    if (omitted) continue;
    value.dimensions = dimensions;
    NNHAL_ASSIGN_OR_RETURN(Buffer* const pool,
                           importer_.Import(*request.pools[location.pool_index]));
    if (pool != nullptr) {
      value.binding = {pool, location.offset};
    } else {
      NNHAL_ASSIGN_OR_RETURN(value.storage, interpreter.buffers().Take(location.length));
      value.binding = {value.storage.get()};
      NNHAL_RETURN_IF_ERROR(value.binding.buffer->Write(0, BytesOf(request, location)));
    }
  }
  return absl::OkStatus();
}

absl::Status DriverPreparedModel::BindOutputs(const Request& request,
                                              Interpreter& interpreter) const {
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    if (request.outputs[i].has_no_value) continue;
    const DataLocation& location = request.outputs[i].location;
    NNHAL_ASSIGN_OR_RETURN(Buffer* const pool,
                           importer_.Import(*request.pools[location.pool_index]));
    interpreter.output(i) = {.binding = {pool, location.offset}, .room = location.length};
  }
  return absl::OkStatus();
}

// Reports the shapes, and copies each output to the client's pool unless it was computed there.
absl::StatusOr<ExecutionResult> DriverPreparedModel::DeliverOutputs(
    const Request& request, Interpreter& interpreter) const {
  const auto size_of = [&](size_t i) {
    return ElementSize(interface_->outputs[i].type) *
           ElementCount(interpreter.output(i).dimensions);
  };
  ExecutionResult result;
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    const auto& [omitted, location, declared] = request.outputs[i];
    const Dimensions& shape = interpreter.output(i).dimensions;
    if (!Satisfies(shape, declared)) {
      return InvalidArgument("the request gives output ", i, " the shape ", ShapeText(declared),
                             ", but its shape is ", ShapeText(shape));
    }
    result.output_shapes.push_back({shape, omitted || size_of(i) <= location.length});
  }
  if (!result.outputs_sufficient()) return result;

  for (size_t i = 0; i < request.outputs.size(); ++i) {
    if (request.outputs[i].has_no_value || size_of(i) == 0) continue;
    const DataLocation& location = request.outputs[i].location;
    const auto [buffer, offset] = interpreter.output(i).binding;
    NNHAL_ASSIGN_OR_RETURN(const Buffer* pool,
                           importer_.Import(*request.pools[location.pool_index]));
    if (buffer == pool && offset == location.offset) continue;
    NNHAL_RETURN_IF_ERROR(buffer->Read(offset, BytesOf(request, location).first(size_of(i))));
  }
  return result;
}

}  // namespace nnhal::driver
