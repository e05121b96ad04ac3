// The functions that Android keeps for its platform, except the one that changes an operand.
#include "client/extensions.h"

#include <algorithm>

#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/execution_state.h"
#include "client/integrations/nnapi/objects.h"

namespace nnhal::nnapi {
namespace {

const Extension* FindIn(const ANeuralNetworksDevice& device, std::string_view name) {
  const std::vector<Extension>& extensions = device.entry.device->info().extensions;
  const auto found = std::ranges::find(extensions, name, &Extension::name);
  return found != extensions.end() ? &*found : nullptr;
}

absl::Status GetCode(const char* name, uint16_t id, int32_t& code) {
  NNHAL_ASSIGN_OR_RETURN(code, ExtensionCodeFor(name, id));
  return absl::OkStatus();
}

std::span<const std::byte> BytesAt(const void* data, size_t length) {
  return {static_cast<const std::byte*>(data), length};
}

}  // namespace

absl::StatusOr<ExtensionOperandType> FindExtensionType(OperandType type) {
  NNHAL_ASSIGN_OR_RETURN(const std::string name, ExtensionNameOf(static_cast<int32_t>(type)));
  NNHAL_ASSIGN_OR_RETURN(const auto devices, AllDevices());
  for (const ANeuralNetworksDevice& device : devices) {
    if (const Extension* extension = FindIn(device, name)) {
      NNHAL_ASSIGN_OR_RETURN(const OperandInfo operand,
                             ExtensionOperand(*extension, static_cast<uint16_t>(type)));
      return operand.extension;
    }
  }
  return InvalidArgument("no device has the extension ", name);
}

extern "C" {

int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice* device,
                                              const char* extension, bool* supported) {
  return Guard({device, extension, supported}, [&] {
    *supported = FindIn(*device, extension) != nullptr;
    return absl::OkStatus();
  });
}

int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel* model, const char* extension,
                                                 uint16_t id, int32_t* type) {
  return Guard({model, extension, type}, [&] { return GetCode(extension, id, *type); });
}

int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel* model,
                                                   const char* extension, uint16_t id,
                                                   ANeuralNetworksOperationType* type) {
  return Guard({model, extension, type}, [&] { return GetCode(extension, id, *type); });
}

int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation* compilation,
                                                     const char* extension, uint16_t id,
                                                     const void* data, size_t length) {
  return Guard({compilation, extension, UnlessEmpty(data, length)}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(compilation->CheckUnfinished());
    return AddHint(compilation->options.hints, extension, id, BytesAt(data, length));
  });
}

int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution* execution,
                                                   const char* extension, uint16_t id,
                                                   const void* data, size_t length) {
  return Guard({execution, extension, UnlessEmpty(data, length)}, [&] {
    return execution->state->Configure([&](ExecutionSettings& settings) {
      return AddHint(settings.options.hints, extension, id, BytesAt(data, length));
    });
  });
}

}  // extern "C"
}  // namespace nnhal::nnapi
