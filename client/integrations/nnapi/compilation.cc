#include <utility>

#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/objects.h"

absl::Status ANeuralNetworksCompilation::CheckUnfinished() const {
  return model ? absl::OkStatus() : nnhal::nnapi::BadState("the compilation is finished");
}

absl::Status ANeuralNetworksCompilation::CheckUsable() const {
  if (compiled) return absl::OkStatus();
  return nnhal::nnapi::BadState(model ? "the compilation is not finished"
                                      : "the compilation failed");
}

namespace nnhal::nnapi {
namespace {

using InterfaceList = const std::vector<InterfaceOperand>& (CompiledModel::*)() const;

// Alignment and padding are the same, for every argument.
absl::Status GetPreference(const ANeuralNetworksCompilation& compilation, InterfaceList list,
                           uint32_t index, uint32_t& bytes) {
  NNHAL_RETURN_IF_ERROR(compilation.CheckUsable());
  NNHAL_RETURN_IF_ERROR(CheckIndex("argument", index, (*compilation.compiled.*list)().size()));
  bytes = kPreferredAlignment;
  return absl::OkStatus();
}

}  // namespace

extern "C" {

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation) {
  return Guard({model, Cleared(compilation)}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(model->CheckUsable());
    NNHAL_ASSIGN_OR_RETURN(const auto devices, AllDevices());
    std::vector<DeviceEntry> entries;
    for (const ANeuralNetworksDevice& device : devices) entries.push_back(device.entry);
    *compilation = new ANeuralNetworksCompilation{
        .model = model->validated, .devices = std::move(entries), .fallback = Fallback::kToCpu};
    return absl::OkStatus();
  });
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t device_count,
                                                ANeuralNetworksCompilation** compilation) {
  const void* all_devices = RequireAll(devices, device_count);
  return Guard({model, all_devices, Cleared(compilation)}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(auto entries, ToEntries(devices, device_count));
    NNHAL_RETURN_IF_ERROR(model->CheckUsable());
    *compilation =
        new ANeuralNetworksCompilation{model->validated, std::move(entries), device_count == 1};
    return absl::OkStatus();
  });
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) {
  delete compilation;
}

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference) {
  return Guard({compilation}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(compilation->CheckUnfinished());
    NNHAL_RETURN_IF_ERROR(ValidateOptions(PrepareOptions{static_cast<Preference>(preference)}));
    compilation->options.preference = static_cast<Preference>(preference);
    return absl::OkStatus();
  });
}

int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority) {
  return Guard({compilation}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(compilation->CheckUnfinished());
    for (const auto& [code, level] : {std::pair(ANEURALNETWORKS_PRIORITY_LOW, Priority::kLow),
                                      std::pair(ANEURALNETWORKS_PRIORITY_MEDIUM, Priority::kMedium),
                                      std::pair(ANEURALNETWORKS_PRIORITY_HIGH, Priority::kHigh)}) {
      if (code != priority) continue;
      compilation->options.priority = level;
      return absl::OkStatus();
    }
    return InvalidArgument("the priority must be 90, 100 or 110, got ", priority);
  });
}

int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t duration) {
  return Guard({compilation}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(compilation->CheckUnfinished());
    NNHAL_RETURN_IF_ERROR(CheckForOneDevice(compilation->is_for_one_device));
    compilation->timeout = duration;
    return absl::OkStatus();
  });
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* folder, const uint8_t* token) {
  return Guard({compilation, folder, token}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(compilation->CheckUnfinished());
    compilation->cache = {folder, {token, token + ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN}};
    return absl::OkStatus();
  });
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
  return Guard({compilation}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(compilation->CheckUnfinished());
    const ValidatedModel model = *std::exchange(compilation->model, std::nullopt);
    compilation->options.deadline = DeadlineFor(compilation->timeout);
    absl::StatusOr<CompiledModel> compiled = CompileOn(
        model, compilation->devices, {.prepare = compilation->options, .cache = compilation->cache},
        compilation->fallback);
    if (absl::IsUnimplemented(compiled.status()))
      return InvalidArgument(compiled.status().message());
    NNHAL_ASSIGN_OR_RETURN(compilation->compiled, std::move(compiled));
    return absl::OkStatus();
  });
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return Guard({compilation, alignment}, [&] {
    return GetPreference(*compilation, &CompiledModel::inputs, index, *alignment);
  });
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return Guard({compilation, alignment}, [&] {
    return GetPreference(*compilation, &CompiledModel::outputs, index, *alignment);
  });
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(compilation, index,
                                                                        padding);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(compilation, index,
                                                                         padding);
}

}  // extern "C"
}  // namespace nnhal::nnapi
