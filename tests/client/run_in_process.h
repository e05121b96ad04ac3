#pragma once

#include <algorithm>
#include <vector>

#include "driver/driver.h"
#include "hal/model/elements.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal {

using Values = std::vector<double>;

// Runs a model whose shapes are all known on the reference device. Values are as they are stored.
inline absl::StatusOr<std::vector<Values>> RunInProcess(const ValidatedModel& model,
                                                        const std::vector<Values>& inputs) {
  const auto device = driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend());
  NNHAL_ASSIGN_OR_RETURN(const auto prepared, device->Prepare(model, {}));
  const ModelInterface& interface = prepared->interface();
  Request request;
  const auto add_pool = [&](const OperandInfo& info, const Values& values) {
    const std::shared_ptr<Memory> pool =
        *Memory::CreatePrivate(std::max<int64_t>(info.byte_size(), 1));
    for (int64_t i = 0; i < std::min(info.element_count(), std::ssize(values)); ++i) {
      StoreElement(ElementTypeOf(info.type), pool->data(), i, values[i]);
    }
    request.pools.emplace_back(pool);
    return RequestArgument{
        .location = {static_cast<int32_t>(request.pools.size() - 1), 0, info.byte_size()}};
  };
  for (size_t i = 0; i < interface.inputs.size(); ++i) {
    request.inputs.push_back(add_pool(interface.inputs[i], inputs.at(i)));
  }
  for (const OperandInfo& info : interface.outputs) request.outputs.push_back(add_pool(info, {}));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedRequest validated, ValidateRequest(request, interface));
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, prepared->Execute(validated, {}));
  if (!result.outputs_sufficient()) return InvalidArgument("an output's shape is not known");

  std::vector<Values> outputs;
  for (const OperandInfo& info : interface.outputs) {
    const std::byte* data = request.pools[interface.inputs.size() + outputs.size()].memory->data();
    Values& values = outputs.emplace_back();
    for (int64_t i = 0; i < info.element_count(); ++i) {
      values.push_back(LoadElement(ElementTypeOf(info.type), data, i));
    }
  }
  return outputs;
}

}  // namespace nnhal
