// The two entry points of a plug-in library, and the factory that makes each session's provider.
#include <algorithm>
#include <memory>
#include <span>
#include <tuple>

#include "client/integrations/onnxruntime/api.h"
#include "client/integrations/onnxruntime/provider.h"

namespace nnhal::provider {
namespace {

// To ONNX Runtime it is one device, whose tensors are in ordinary memory. The daemons' devices are
// chosen by an option, so registering the library connects to nothing.
OrtStatus* OfferDevice(OrtEpFactory* factory, const OrtHardwareDevice* const* devices, size_t count,
                       OrtEpDevice** offers, size_t room, size_t* offer_count) noexcept {
  const std::span all(devices, count);
  const auto cpu = std::ranges::find(all, OrtHardwareDeviceType_CPU, Api().HardwareDevice_Type);
  *offer_count = 0;
  if (cpu == all.end() || room == 0) return nullptr;
  OrtStatus* error = EpApi().CreateEpDevice(factory, *cpu, nullptr, nullptr, offers);
  if (error == nullptr) *offer_count = 1;
  return error;
}

OrtStatus* CreateProvider(OrtEpFactory* /*factory*/, const OrtHardwareDevice* const* /*devices*/,
                          const OrtKeyValuePairs* const* /*metadata*/, size_t /*count*/,
                          const OrtSessionOptions* options, const OrtLogger* /*logger*/,
                          OrtEp** created) noexcept {
  *created = nullptr;
  return Answer([&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<Provider> provider, Provider::Create(options));
    *created = provider.release();
    return absl::OkStatus();
  });
}

// Stands for a function that may make something, in its last parameter, and makes nothing.
template <typename... Parameters>
OrtStatus* MakeNothing(Parameters... parameters) noexcept {
  *std::get<sizeof...(parameters) - 1>(std::tuple(parameters...)) = {};
  return nullptr;
}

// It has no state, so every registration gets this one, and none frees it.
constinit OrtEpFactory factory = {
    .ort_version_supported = kApiVersion,
    .GetName = [](const OrtEpFactory*) noexcept { return kProviderName; },
    .GetVendor = [](const OrtEpFactory*) noexcept { return "nnhal"; },
    .GetSupportedDevices = OfferDevice,
    .CreateEp = CreateProvider,
    .ReleaseEp = [](OrtEpFactory*,
                    OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); },
    .GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; },
    .GetVersion = [](const OrtEpFactory*) noexcept { return NNHAL_VERSION; },
    .CreateAllocator = MakeNothing,
    .ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {},
    .CreateDataTransfer = MakeNothing,
    .IsStreamAware = [](const OrtEpFactory*) noexcept { return false; },
    .CreateSyncStreamForDevice = MakeNothing,
};

}  // namespace
}  // namespace nnhal::provider

extern "C" OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                        size_t room, size_t* count) {
  *count = 0;
  if (OrtStatus* error = nnhal::provider::BindApi(*base)) return error;
  if (room > 0) factories[(*count)++] = &nnhal::provider::factory;
  return nullptr;
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* /*factory*/) { return nullptr; }
