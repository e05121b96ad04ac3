#include "driver/runtime/request_binding.h"

#include <algorithm>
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
  std::ranges::sort(read_state_);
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
    if (buffer->is_state()) read_state_.push_back(buffer);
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
    writings_.resize(request_.outputs.size());
    const bool is_fed_back = std::ranges::binary_search(read_state_, buffer);
    interpreter_.output(index) = {.destination = &writings_[index].emplace(*buffer, is_fed_back)};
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

absl::StatusOr<ExecutionResult> RequestBinding::Deliver(const Quota* spill_memory) {
  ExecutionResult result;
  for (size_t i = 0; i < request_.outputs.size(); ++i) {
    NNHAL_ASSIGN_OR_RETURN(result.output_shapes.emplace_back(), JudgeOutput(i));
  }
  if (!result.outputs_sufficient()) {
    if (spill_memory == nullptr || interpreter_.has_only_shapes()) {
      for (auto& writing : writings_) {
        if (writing && !interpreter_.has_computed()) std::move(*writing).Undo();
      }
      return result;
    }
    NNHAL_RETURN_IF_ERROR(SpillOutputs(*spill_memory, result));
  }
  for (size_t i = 0; i < request_.outputs.size(); ++i) {
    if (result.output_shapes[i].is_sufficient) NNHAL_RETURN_IF_ERROR(DeliverOutput(i));
  }
  for (size_t i = 0; i < writings_.size(); ++i) {
    if (!writings_[i]) continue;
    if (writings_[i]->copies_state()) result.copied_state_bytes += OutputSize(i);
    std::move(*writings_[i]).Commit(result.output_shapes[i].dimensions);
  }
  return result;
}

absl::Status RequestBinding::SpillOutputs(const Quota& memory, ExecutionResult& result) const {
  result.spills.resize(request_.outputs.size());
  int64_t size = 0;
  for (size_t i = 0; i < result.spills.size(); ++i) {
    if (result.output_shapes[i].is_sufficient) continue;
    result.spills[i].offset = size;
    size += RoundUp(OutputSize(i), kPreferredAlignment);
  }
  NNHAL_ASSIGN_OR_RETURN(Charge charge, memory.Take(size));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> spill, Memory::CreatePrivate(size));
  spill = Bundle(std::move(spill), std::move(charge));
  for (size_t i = 0; i < result.spills.size(); ++i) {
    if (result.output_shapes[i].is_sufficient) continue;
    result.spills[i].memory = spill;
    const auto [computed_in, offset] = interpreter_.output(i).binding;
    NNHAL_RETURN_IF_ERROR(computed_in->Read(
        offset, std::span(spill->data() + result.spills[i].offset, OutputSize(i))));
  }
  return absl::OkStatus();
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
  const auto [computed_in, offset] = interpreter_.output(index).binding;
  if (BufferOf(request_, argument) != nullptr) {
    StoredBuffer::Writing& writing = *writings_[index];
    if (size > 0 && computed_in == writing.place()) return absl::OkStatus();
    NNHAL_ASSIGN_OR_RETURN(Buffer* const place, writing.Place(size));
    return size > 0 ? place->Copy(*computed_in, offset, size) : absl::OkStatus();
  }
  if (argument.has_no_value || size == 0) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(const Buffer* pool,
                         importer_.Import(MemoryOf(request_, argument.location)));
  if (computed_in == pool && offset == argument.location.offset) return absl::OkStatus();
  return computed_in->Read(offset, BytesOf(request_, argument.location).first(size));
}

}  // namespace nnhal::driver
