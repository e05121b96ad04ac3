#include "driver/runtime/request_binding.h"

#include <span>
#include <utility>

#include "hal/base/status.h"

namespace nnhal::driver {
namespace {

// Null if the argument is omitted, or lies in memory. The validator has seen that the buffer has a
// role in this model, so it is this driver's.
StoredBuffer* BufferOf(const Request& request, const RequestArgument& argument) {
  if (argument.has_no_value) return nullptr;
  return static_cast<StoredBuffer*>(request.pools[argument.location.pool_index].buffer.get());
}

const Memory& MemoryOf(const Request& request, const DataLocation& location) {
  return *request.pools[location.pool_index].memory;
}

std::span<std::byte> BytesOf(const Request& request, const DataLocation& location) {
  return std::span(MemoryOf(request, location).data() + location.offset, location.length);
}

}  // namespace

void InvalidateOutputs(const ValidatedRequest& request) {
  for (const RequestArgument& output : request->outputs) {
    if (StoredBuffer* buffer = BufferOf(*request, output)) buffer->Invalidate();
  }
}

absl::Status RequestBinding::Bind() {
  for (const RequestPool& pool : request_.pools) {
    if (pool.memory != nullptr) NNHAL_RETURN_IF_ERROR(access_.Add(*pool.memory));
  }
  for (size_t i = 0; i < request_.inputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(BindInput(i), "input ", i);
  }
  for (size_t i = 0; i < request_.outputs.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(BindOutput(i), "output ", i);
  }
  return absl::OkStatus();
}

absl::Status RequestBinding::BindInput(size_t index) {
  const auto& [omitted, location, dimensions, is_exact] = request_.inputs[index];
  Value& value = interpreter_.input(index);
  value.omitted = omitted;
  if (omitted) return absl::OkStatus();
  value.dimensions = dimensions;
  if (const StoredBuffer* buffer = BufferOf(request_, request_.inputs[index])) {
    NNHAL_ASSIGN_OR_RETURN(StoredBuffer::Reading contents, buffer->Read());
    if (contents.shape() != dimensions) {
      return InvalidArgument("shape ", ShapeText(dimensions), " is not that of its driver buffer, ",
                             ShapeText(contents.shape()));
    }
    value.binding = {readings_.emplace_back(std::move(contents)).buffer()};
    return absl::OkStatus();
  }
  if (location.length == 0) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(Buffer* const pool, importer_.Import(MemoryOf(request_, location)));
  if (pool != nullptr) {
    value.binding = {pool, location.offset};
    return absl::OkStatus();
  }
  NNHAL_ASSIGN_OR_RETURN(value.storage,
                         interpreter_.buffers().Take(location.length, Staging::kForHost));
  value.binding = {value.storage.get()};
  return value.binding.buffer->Write(0, BytesOf(request_, location));
}

absl::Status RequestBinding::BindOutput(size_t index) {
  const auto& [omitted, location, declared, is_exact] = request_.outputs[index];
  if (omitted) return absl::OkStatus();
  if (StoredBuffer* buffer = BufferOf(request_, request_.outputs[index])) {
    const OperandInfo known = buffer->operand().WithDeclaredShape(
        *MergeShapes({declared, is_exact}, buffer->operand().shape()));
    writings_.resize(request_.outputs.size());
    auto& storage = writings_[index];
    NNHAL_ASSIGN_OR_RETURN(storage,
                           buffer->BeginWrite(IsFullyKnown(known) ? known.byte_size() : 0));
    interpreter_.output(index) = {
        .binding = {storage->buffer.get()}, .room = storage->size(), .can_grow = true};
    return absl::OkStatus();
  }
  NNHAL_ASSIGN_OR_RETURN(Buffer* const pool, importer_.Import(MemoryOf(request_, location)));
  interpreter_.output(index) = {
      .binding = {pool, location.offset}, .room = location.length, .staging = Staging::kForHost};
  return absl::OkStatus();
}

int64_t RequestBinding::OutputSize(size_t index) const {
  return interface_.outputs[index].element_size() *
         ElementCount(interpreter_.output(index).dimensions);
}

absl::StatusOr<ExecutionResult> RequestBinding::Deliver() {
  ExecutionResult result;
  for (size_t i = 0; i < request_.outputs.size(); ++i) {
    NNHAL_ASSIGN_OR_RETURN(result.output_shapes.emplace_back(), JudgeOutput(i));
  }
  if (!result.outputs_sufficient()) return result;
  for (size_t i = 0; i < request_.outputs.size(); ++i) NNHAL_RETURN_IF_ERROR(DeliverOutput(i));
  for (size_t i = 0; i < writings_.size(); ++i) {
    if (StoredBuffer* buffer = BufferOf(request_, request_.outputs[i])) {
      buffer->Commit(std::move(writings_[i]), result.output_shapes[i].dimensions);
    }
  }
  return result;
}

absl::StatusOr<OutputShape> RequestBinding::JudgeOutput(size_t index) const {
  const auto& [omitted, location, declared, is_exact] = request_.outputs[index];
  const Dimensions& shape = interpreter_.output(index).dimensions;
  const StoredBuffer* buffer = BufferOf(request_, request_.outputs[index]);
  if (buffer != nullptr && !Satisfies(shape, buffer->operand().shape())) {
    return GeneralFailure("output ", index, " has the shape ", ShapeText(shape),
                          ", but its driver buffer is ", buffer->operand());
  }
  if (!Satisfies(shape, {declared, is_exact})) {
    return InvalidArgument("the request gives output ", index, " the shape ", ShapeText(declared),
                           ", but its shape is ", ShapeText(shape));
  }
  return OutputShape{shape, omitted || buffer != nullptr || OutputSize(index) <= location.length};
}

absl::Status RequestBinding::DeliverOutput(size_t index) {
  const RequestArgument& argument = request_.outputs[index];
  const int64_t size = OutputSize(index);
  if (argument.has_no_value || size == 0) return absl::OkStatus();
  const auto [computed_in, offset] = interpreter_.output(index).binding;
  if (StoredBuffer* buffer = BufferOf(request_, argument)) {
    auto& storage = writings_[index];
    if (computed_in == storage->buffer.get()) return absl::OkStatus();
    if (storage->size() < size) {
      storage = nullptr;
      NNHAL_ASSIGN_OR_RETURN(storage, buffer->BeginWrite(size));
    }
    return storage->buffer->Copy(*computed_in, offset, size);
  }
  NNHAL_ASSIGN_OR_RETURN(const Buffer* pool,
                         importer_.Import(MemoryOf(request_, argument.location)));
  if (computed_in == pool && offset == argument.location.offset) return absl::OkStatus();
  return computed_in->Read(offset, BytesOf(request_, argument.location).first(size));
}

}  // namespace nnhal::driver
