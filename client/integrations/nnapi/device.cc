#include <algorithm>
#include <mutex>
#include <set>

#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/objects.h"

namespace nnhal::nnapi {
namespace {

// NNAPI programs know the reference device by this name, and some leave it out on purpose.
std::string NnapiName(const std::string& name) {
  return name == "reference" ? "nnapi-reference" : "nnhal-" + name;
}

}  // namespace

absl::StatusOr<std::span<ANeuralNetworksDevice>> AllDevices() {
  // Never destroyed: callers keep pointers to devices, and may use them until the process ends.
  static auto* const devices = new std::vector<ANeuralNetworksDevice>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (devices->empty()) {
    const absl::StatusOr<Client> client = Client::Connect();
    if (!client.ok()) return absl::UnavailableError(client.status().message());
    std::set<std::string> names;
    for (const DeviceEntry& entry : client->devices()) {
      std::string name = NnapiName(entry.device->info().name);
      if (!names.insert(name).second) name += "@" + entry.address;
      devices->push_back({entry, std::move(name)});
    }
  }
  return std::span(*devices);
}

absl::StatusOr<std::vector<DeviceEntry>> ToEntries(const ANeuralNetworksDevice* const* devices,
                                                   uint32_t count) {
  if (count == 0) return InvalidArgument("the list of devices is empty");
  std::vector<DeviceEntry> entries;
  for (uint32_t i = 0; i < count; ++i) {
    if (std::count(devices, devices + i, devices[i]) > 0) {
      return InvalidArgument("device ", Quoted(devices[i]->name), " is listed twice");
    }
    entries.push_back(devices[i]->entry);
  }
  return entries;
}

extern "C" {

int ANeuralNetworks_getDeviceCount(uint32_t* count) {
  return Guard({count}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const auto devices, AllDevices());
    *count = devices.size();
    return absl::OkStatus();
  });
}

int ANeuralNetworks_getDevice(uint32_t index, ANeuralNetworksDevice** device) {
  return Guard({Cleared(device)}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const auto devices, AllDevices());
    NNHAL_RETURN_IF_ERROR(CheckIndex("device", index, devices.size()));
    *device = &devices[index];
    return absl::OkStatus();
  });
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name) {
  if (device == nullptr || name == nullptr) return ANEURALNETWORKS_UNEXPECTED_NULL;
  *name = device->name.c_str();
  return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type) {
  if (device == nullptr || type == nullptr) return ANEURALNETWORKS_UNEXPECTED_NULL;
  *type = static_cast<int32_t>(device->entry.device->info().type);
  return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version) {
  if (device == nullptr || version == nullptr) return ANEURALNETWORKS_UNEXPECTED_NULL;
  *version = device->entry.device->info().version.c_str();
  return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device, int64_t* level) {
  if (device == nullptr || level == nullptr) return ANEURALNETWORKS_UNEXPECTED_NULL;
  *level = ANEURALNETWORKS_FEATURE_LEVEL_8;
  return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device) {
  return Guard({device}, [&] { return device->entry.link->WaitUntilAlive(kNoDeadline); });
}

int64_t ANeuralNetworks_getRuntimeFeatureLevel() { return ANEURALNETWORKS_FEATURE_LEVEL_8; }

uint64_t ANeuralNetworks_getDefaultLoopTimeout() { return kDefaultLoopTimeout.count(); }
uint64_t ANeuralNetworks_getMaximumLoopTimeout() { return kMaxLoopTimeout.count(); }

}  // extern "C"
}  // namespace nnhal::nnapi
