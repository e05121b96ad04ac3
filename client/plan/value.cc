#include "client/plan/value.h"

#include <algorithm>

#include "hal/base/cpu_access.h"
#include "hal/base/status.h"

namespace nnhal::plan {
namespace {

Value ValueOf(const Request& request, const RequestArgument& argument) {
  if (argument.has_no_value) return {};
  const DataLocation& location = argument.location;
  return {request.pools[location.pool_index], location.offset, location.length, argument.shape()};
}

RequestArgument ArgumentFor(const Value& value, int64_t length, std::vector<RequestPool>& pools) {
  if (value.is_omitted()) return {.has_no_value = true};
  DataLocation location = {
      static_cast<int32_t>(std::ranges::find(pools, value.pool) - pools.begin())};
  if (location.pool_index == std::ssize(pools)) pools.push_back(value.pool);
  if (value.pool.memory != nullptr) {
    location.offset = value.offset;
    location.length = length;
  }
  return {
      .location = location, .dimensions = value.shape.dimensions, .is_exact = value.shape.is_exact};
}

// The value itself if it is in memory, and otherwise a copy there.
absl::StatusOr<Value> InMemory(const Value& value, int64_t size) {
  if (value.is_omitted()) return GeneralFailure("it has no value");
  if (value.pool.memory != nullptr) return value;
  NNHAL_ASSIGN_OR_RETURN(auto copy, Memory::CreateShared(size));
  NNHAL_RETURN_IF_ERROR(value.pool.buffer->CopyTo(*copy));
  return Value{std::move(copy)};
}

}  // namespace

void BindTemporaries(const Block& block, const std::shared_ptr<const Memory>& arena, Frame& frame) {
  const std::vector<Operand>& operands = block.subgraph.operands;
  frame.resize(operands.size());
  for (const PlanStep& step : block.steps) {
    for (const int32_t operand : step.outputs) {
      frame[operand].is_dynamic = operands[operand].lifetime == OperandLifetime::kTemporaryVariable;
    }
  }
  for (const auto& [operand, offset] : block.temporaries) {
    frame[operand] = {arena, offset, operands[operand].byte_size(), operands[operand].shape()};
  }
  for (const auto& [operand, pool, offset] : block.constants) {
    frame[operand] = {pool, offset, operands[operand].byte_size(), operands[operand].shape()};
  }
}

void BindArguments(const Subgraph& main, const Request& request, Frame& frame) {
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    frame[main.inputs[i]] = ValueOf(request, request.inputs[i]);
  }
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    Value& value = frame[main.outputs[i]] = ValueOf(request, request.outputs[i]);
    value.is_dynamic = value.is_omitted();  // The caller has no use for it, but a step may.
  }
}

Request RequestFor(const Block& block, const PlanStep& step, const Frame& frame) {
  Request request;
  for (const int32_t operand : step.inputs) {
    const Value& value = frame[operand];
    const int64_t size =
        block.subgraph.operands[operand].element_size() * ElementCount(value.shape.dimensions);
    request.inputs.push_back(ArgumentFor(value, size, request.pools));
  }
  for (const int32_t operand : step.outputs) {
    request.outputs.push_back(ArgumentFor(frame[operand], frame[operand].room, request.pools));
  }
  return request;
}

absl::Status CopyValue(const OperandInfo& operand, const Value& from, const Value& to) {
  if (to.is_omitted()) return absl::OkStatus();
  if (operand.byte_size() == 0) {
    if (to.pool.buffer == nullptr) return absl::OkStatus();
    return GeneralFailure("an empty tensor cannot be copied to a driver buffer");
  }
  NNHAL_ASSIGN_OR_RETURN(const Value source, InMemory(from, operand.byte_size()));
  const std::span<const std::byte> bytes(source.pool.memory->data() + source.offset,
                                         operand.byte_size());
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(*source.pool.memory));
  if (to.pool.buffer != nullptr) {
    NNHAL_ASSIGN_OR_RETURN(const auto copy, Memory::CopyOf(bytes));
    return to.pool.buffer->CopyFrom(*copy, operand.dimensions);
  }
  NNHAL_RETURN_IF_ERROR(access.Add(*to.pool.memory));
  std::copy_n(bytes.data(), bytes.size(), to.pool.memory->data() + to.offset);
  return absl::OkStatus();
}

absl::StatusOr<bool> ReadCondition(const Value& condition) {
  NNHAL_ASSIGN_OR_RETURN(const Value readable, InMemory(condition, 1), "the condition");
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(*readable.pool.memory));
  return readable.pool.memory->data()[readable.offset] != std::byte{0};
}

absl::StatusOr<Spill> SpillOf(const OperandInfo& operand, const Value& value) {
  const int64_t size = operand.element_size() * ElementCount(value.shape.dimensions);
  NNHAL_ASSIGN_OR_RETURN(auto copy, Memory::CreatePrivate(std::max<int64_t>(size, 1)));
  std::copy_n(value.pool.memory->data() + value.offset, size, copy->data());
  return Spill{std::move(copy)};
}

}  // namespace nnhal::plan
