#include "client/client.h"

#include <algorithm>
#include <utility>

#include "client/discovery.h"
#include "client/log.h"
#include "hal/status.h"

namespace nnhal {
namespace {

std::string FullName(const DeviceEntry& entry) {
  return entry.device->info().name + "@" + entry.address;
}

// As NNAPI reckons it: each operation costs the device's figure for the type of its first input.
double Cost(const DeviceEntry& entry, const Model& model, Preference preference) {
  const Capabilities& capabilities = entry.device->info().capabilities;
  double cost = 0;
  for (const Operation& operation : model.main.operations) {
    if (operation.inputs.empty()) continue;
    const OperandType type = model.main.operands[operation.inputs[0]].type;
    Performance figures = capabilities.For(type);
    if (operation.type == OperationType::kIf) figures = capabilities.if_operation;
    if (operation.type == OperationType::kWhile) figures = capabilities.while_operation;
    if (model.relax_float32_to_float16 && type == OperandType::kTensorFloat32) {
      figures = capabilities.relaxed_tensor;
    }
    cost += preference == Preference::kLowPower ? figures.power_usage : figures.exec_time;
  }
  return cost;
}

absl::StatusOr<std::shared_ptr<PreparedModel>> PrepareWithCache(
    const Device& device, const ValidatedModel& model, PrepareOptions options,
    const std::optional<CacheFolder>& folder) {
  if (!folder) return device.Prepare(model, options);
  const absl::StatusOr<OpenCache> cache = OpenCacheFiles(*folder, device.info(), options);
  if (cache.ok()) {
    options.cache = cache->files;
  } else {
    LogIfAsked(device.info().name, ": not cached: ", cache.status().message());
  }
  return device.Prepare(model, options);
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const ClientOptions& options) {
  Client client;
  NNHAL_ASSIGN_OR_RETURN(client.devices_, DiscoverDevices(options));
  return client;
}

absl::StatusOr<DeviceEntry> Client::FindDevice(const std::string& name) const {
  std::string known;
  for (const DeviceEntry& entry : devices_) {
    if (name == entry.device->info().name || name == FullName(entry)) return entry;
    known += (known.empty() ? "" : ", ") + Quoted(FullName(entry));
  }
  return absl::NotFoundError(Text("there is no device ", Quoted(name), " among ", known));
}

absl::StatusOr<CompiledModel> Client::Compile(const ValidatedModel& model,
                                              const CompileOptions& options) const {
  std::vector<DeviceEntry> allowed =
      options.devices.empty() ? devices_ : std::vector<DeviceEntry>();
  for (const std::string& name : options.devices) {
    NNHAL_ASSIGN_OR_RETURN(allowed.emplace_back(), FindDevice(name));
  }
  return CompileOnBest(model, allowed, options.prepare, options.cache);
}

absl::StatusOr<CompiledModel> CompileOnBest(const ValidatedModel& model,
                                            std::span<const DeviceEntry> devices,
                                            const PrepareOptions& options,
                                            const std::optional<CacheFolder>& cache) {
  std::vector<std::pair<double, size_t>> ranking;
  ranking.reserve(devices.size());
  for (size_t i = 0; i < devices.size(); ++i) {
    ranking.emplace_back(Cost(devices[i], *model, options.preference), i);
  }
  std::ranges::stable_sort(ranking, [](const auto& a, const auto& b) { return a.first < b.first; });

  std::string reasons;
  for (const auto& [cost, index] : ranking) {
    const Device& device = *devices[index].device;
    absl::StatusOr<std::shared_ptr<PreparedModel>> prepared =
        PrepareWithCache(device, model, options, cache);
    if (prepared.ok()) return CompiledModel(*std::move(prepared), devices[index].device);
    if (!absl::IsUnimplemented(prepared.status())) return prepared.status();
    const std::string reason = Text(device.info().name, ": ", prepared.status().message());
    LogIfAsked("declined by ", reason);
    reasons += (reasons.empty() ? "" : "; ") + reason;
  }
  return Unsupported("no device supports the whole model (", reasons, ")");
}

}  // namespace nnhal
