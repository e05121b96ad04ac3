#include "tests/driver/loops/watched_device.h"

#include <utility>

#include "driver/driver.h"
#include "hal/base/status.h"
#include "hal/model/elements.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal {
namespace {

constexpr int64_t kRoomForUnknownShape = 4096;

ValidatedRequest MakeRequest(const ModelInterface& interface, const std::vector<Numbers>& inputs) {
  Request request;
  const auto add_pool = [&](int64_t size) {
    request.pools.emplace_back(Memory::CreatePrivate(size).value());
    return DataLocation{static_cast<int32_t>(request.pools.size() - 1), 0, size};
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const OperandInfo& info = interface.inputs.at(i);
    const int64_t count = std::ssize(inputs[i]);
    Dimensions shape = info.dimensions;
    shape[0] = count / ElementCount(std::span(shape).subspan(1));
    request.inputs.push_back(
        {.location = add_pool(count * info.element_size()), .dimensions = shape});
    for (int64_t at = 0; at < count; ++at) {
      StoreElement(ElementTypeOf(info.type), request.pools[i].memory->data(), at, inputs[i][at]);
    }
  }
  for (const OperandInfo& info : interface.outputs) {
    const bool is_known = IsFullyKnown(info);
    request.outputs.push_back(
        {.location = add_pool(is_known ? info.byte_size() : kRoomForUnknownShape)});
  }
  return ValidateRequest(request, interface).value();
}

}  // namespace

WatchedDevice::WatchedDevice(std::shared_ptr<Backend> inner, const WatchedBackend::Changes& changes)
    : backend(std::make_shared<WatchedBackend>(std::move(inner), changes)),
      device(driver::CreateDevice(backend, reference::CreateBackend())) {}

std::shared_ptr<PreparedModel> WatchedDevice::Prepare(const ValidatedModel& model,
                                                      const PrepareOptions& options) const {
  return device->Prepare(model, options).value();
}

NumbersRequest::NumbersRequest(const PreparedModel& model, const std::vector<Numbers>& inputs)
    : interface_(model.interface()), validated_(MakeRequest(interface_, inputs)) {}

std::vector<Numbers> NumbersRequest::Outputs(const ExecutionResult& result) const {
  std::vector<Numbers> outputs(interface_.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::byte* data = validated_->pools[interface_.inputs.size() + i].memory->data();
    for (int64_t at = 0; at < ElementCount(result.output_shapes[i].dimensions); ++at) {
      outputs[i].push_back(LoadElement(ElementTypeOf(interface_.outputs[i].type), data, at));
    }
  }
  return outputs;
}

absl::StatusOr<std::vector<Numbers>> RunOn(const PreparedModel& model,
                                           const std::vector<Numbers>& inputs,
                                           const ExecuteOptions& options) {
  const NumbersRequest request(model, inputs);
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, model.Execute(request.validated(), options));
  if (!result.outputs_sufficient()) return GeneralFailure("an output has too little room");
  return request.Outputs(result);
}

}  // namespace nnhal
