#include "client/plan/cpu_fallback.h"

#include <algorithm>
#include <utility>

#include "client/transport/scratch_pool.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/operations/built_in.h"

namespace nnhal::plan {
namespace {

DriverBuffer* BufferOf(const Request& request, const RequestArgument& argument) {
  return argument.has_no_value ? nullptr : request.pools[argument.location.pool_index].buffer.get();
}

// Moves an argument from its driver buffer to a new pool of the request.
absl::StatusOr<const Memory*> StandIn(const DriverBuffer& buffer, RequestArgument& argument,
                                      Request& request) {
  const OperandInfo operand =
      buffer.operand().WithDeclaredShape(*MergeShapes(argument.shape(), buffer.operand().shape()));
  if (!IsFullyKnown(operand)) {
    return GeneralFailure("its driver buffer has the open shape ", ShapeText(operand.dimensions));
  }
  if (operand.byte_size() == 0)
    return GeneralFailure("its driver buffer is empty, and cannot be copied");
  NNHAL_ASSIGN_OR_RETURN(auto memory, CreateScratchPool(operand.byte_size()));
  argument.location = {static_cast<int32_t>(request.pools.size()), 0, memory->size()};
  argument.dimensions = operand.dimensions;
  argument.is_exact = operand.is_exact;
  return request.pools.emplace_back(std::move(memory)).memory.get();
}

// A device refuses another's buffer even if no argument lies in it.
void DropBuffers(Request& request) {
  std::vector<int32_t> new_index;
  new_index.reserve(request.pools.size());
  int32_t kept = 0;
  for (const RequestPool& pool : request.pools) {
    new_index.push_back(pool.buffer == nullptr ? kept++ : 0);
  }
  std::erase_if(request.pools, [](const RequestPool& pool) { return pool.buffer != nullptr; });
  for (auto* arguments : {&request.inputs, &request.outputs}) {
    for (RequestArgument& argument : *arguments) {
      if (!argument.has_no_value) {
        argument.location.pool_index = new_index[argument.location.pool_index];
      }
    }
  }
}

}  // namespace

bool CanFallBack(const Model& model) {
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    if (std::ranges::any_of(SubgraphAt(model, index).operations, IsVendorOperation,
                            &Operation::type)) {
      return false;
    }
  }
  return true;
}

CpuFallback::CpuFallback(std::shared_ptr<Device> cpu, ModelLoader load)
    : prepared_([cpu = std::move(cpu),
                 load = std::move(load)]() -> absl::StatusOr<std::shared_ptr<PreparedModel>> {
        NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, load());
        return cpu->Prepare(model, {});
      }) {}

absl::StatusOr<ExecutionResult> CpuFallback::Execute(const Request& request,
                                                     const ExecuteOptions& options) const {
  const Patience patience(options);
  NNHAL_ASSIGN_OR_RETURN(const auto prepared, prepared_.Get());
  Request in_memory = request;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const DriverBuffer* buffer = BufferOf(request, request.inputs[i]);
    if (buffer == nullptr) continue;
    NNHAL_ASSIGN_OR_RETURN(const Memory* copy, StandIn(*buffer, in_memory.inputs[i], in_memory),
                           "input ", i);
    NNHAL_RETURN_IF_ERROR(buffer->CopyTo(*copy), "input ", i);
  }
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    if (const DriverBuffer* buffer = BufferOf(request, request.outputs[i])) {
      NNHAL_RETURN_IF_ERROR(StandIn(*buffer, in_memory.outputs[i], in_memory).status(), "output ",
                            i);
    }
  }
  DropBuffers(in_memory);
  NNHAL_ASSIGN_OR_RETURN(const ValidatedRequest validated,
                         ValidateRequest(std::move(in_memory), prepared->interface()));
  NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, prepared->Execute(validated, options));
  for (size_t i = 0; i < request.outputs.size() && result.has_values(); ++i) {
    DriverBuffer* buffer = BufferOf(request, request.outputs[i]);
    if (buffer == nullptr) continue;
    const RequestArgument& written = validated->outputs[i];
    NNHAL_RETURN_IF_ERROR(
        buffer->CopyFrom(*validated->pools[written.location.pool_index].memory, written.dimensions),
        "output ", i);
  }
  return result;
}

}  // namespace nnhal::plan
