// nnhald, and each of its workers. This is the only file of the daemon that names backends.
#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "driver/driver.h"
#include "service/config/flags.h"
#include "service/daemon.h"
#include "service/monitoring/log.h"
#include "service/tenancy/weight_digest.h"
#include "service/workers/host/worker_main.h"
#include "service/workers/worker_device.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/plugin/loader.h"
#include "vendor/reference/reference_backend.h"
#include "vendor/vulkan/vulkan_backend.h"

namespace nnhal::service {
namespace {

using Arguments = std::vector<std::string>;
using Devices = std::vector<std::shared_ptr<Device>>;
using workers::WorkerSupervisor;

// Runs code that is not ours. The arguments are `plugin FILE`, or `vulkan STATE_FOLDER now|later`.
absl::StatusOr<workers::Backends> LoadBackends(const Arguments& arguments,
                                               const workers::Logger& log) {
  if (arguments.at(0) == "plugin") {
    return plugin::Load(arguments.at(1), [log](int32_t level, const std::string& message) {
      log(static_cast<LogLevel>(level), message);
    });
  }
  NNHAL_ASSIGN_OR_RETURN(vulkan::Settings settings, vulkan::Settings::FromEnvironment());
  settings.state_folder = arguments.at(1);
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Backend> backend,
                         vulkan::CreateBackend({std::move(settings), arguments.at(2) == "now"}));
  return workers::Backends{std::move(backend)};
}

// Makes the devices that the flags ask for, and adds their workers to the daemon's options.
class DeviceFactory {
 public:
  DeviceFactory(Flags& flags, const driver::Sharing& sharing)
      : flags_(flags), add_driver_([sharing](std::shared_ptr<Backend> backend) {
          // Folding has a reference backend to itself, so that it never waits behind a run.
          return driver::CreateDevice(std::move(backend), reference::CreateBackend(), sharing);
        }) {}

  // Unavailable if this machine lacks the hardware.
  absl::StatusOr<Devices> Own(const std::string& name) {
    if (name == "vulkan") return Vulkan();
    if (name == "reference") return Devices{add_driver_(reference::CreateBackend())};
    return Devices{add_driver_(cpu::CreateBackend({.threads = flags_.threads}))};
  }

  absl::StatusOr<Devices> Plugin(const std::string& file) {
    workers::WorkerOptions options = OptionsFor(file, "plugin", {"plugin", file});
    options.confinement.own_folder = InStateFolder("plugins");
    const workers::Logger log = options.log;
    NNHAL_ASSIGN_OR_RETURN(Devices devices, Load(std::move(options)));
    if (devices.empty()) log(LogLevel::kWarning, "it found no device");
    return devices;
  }

 private:
  // Beside `cpu`, it starts no worker until a client uses it.
  absl::StatusOr<Devices> Vulkan() {
    NNHAL_ASSIGN_OR_RETURN(const vulkan::Settings settings, vulkan::Settings::FromEnvironment());
    const bool can_wait = settings.device.empty() && std::ranges::count(flags_.backends, "cpu") > 0;
    const std::string folder = InStateFolder("vulkan");
    workers::WorkerOptions options =
        OptionsFor("vulkan", "worker", {"vulkan", folder, can_wait ? "later" : "now"});
    options.confinement.own_folder = folder;
    if (!can_wait || flags_.has_no_workers) return Load(std::move(options));
    NNHAL_ASSIGN_OR_RETURN(BackendInfo info, vulkan::ProbeInfo(settings));
    return DevicesOf(
        std::make_shared<WorkerSupervisor>(std::move(options), std::vector{std::move(info)}));
  }

  std::string InStateFolder(const char* name) const {
    const std::filesystem::path& state = flags_.daemon.state_folder;
    return state.empty() ? state : state / name;
  }

  // Its lines in the log have the field `kind`.
  workers::WorkerOptions OptionsFor(const std::string& name, const char* kind,
                                    Arguments arguments) const {
    workers::WorkerOptions options = {
        .name = name,
        .arguments = std::move(arguments),
        .timeout = flags_.worker_timeout,
        .log = [name, kind](LogLevel level, const std::string& message) {
          LogLine(level, message, {{kind, name}});
        }};
    for (const auto& [whose, call] : flags_.allowed_calls) {
      if (whose == name) options.confinement.allowed_calls.push_back(call);
    }
    const DaemonOptions& daemon = flags_.daemon;
    Arguments& secrets = options.confinement.secrets;
    if (!daemon.state_folder.empty()) secrets.push_back(CacheKey::FileIn(daemon.state_folder));
    if (!daemon.tcp.key_file.empty()) secrets.push_back(daemon.tcp.key_file);
    return options;
  }

  absl::StatusOr<Devices> Load(workers::WorkerOptions options) {
    if (!flags_.has_no_workers) {
      NNHAL_ASSIGN_OR_RETURN(const auto supervisor, WorkerSupervisor::Start(std::move(options)));
      return DevicesOf(supervisor);
    }
    NNHAL_ASSIGN_OR_RETURN(const auto backends, LoadBackends(options.arguments, options.log));
    for (const auto& each : backends)
      flags_.daemon.budget.device_bytes += each->info().overhead_bytes;
    Devices devices(backends.size());
    std::ranges::transform(backends, devices.begin(), add_driver_);
    return devices;
  }

  Devices DevicesOf(const std::shared_ptr<WorkerSupervisor>& supervisor) {
    Devices devices;
    for (int32_t i = 0; i < std::ssize(supervisor->devices()); ++i) {
      devices.push_back(workers::CreateWorkerDevice(supervisor, i, add_driver_));
      flags_.daemon.budget.device_bytes += supervisor->devices()[i].overhead_bytes;
    }
    if (!devices.empty()) {
      constexpr int64_t kBytesOfAnIdleWorker = 16 << 20;
      flags_.daemon.budget.device_bytes += kBytesOfAnIdleWorker;
      flags_.daemon.workers.emplace_back([supervisor] { return supervisor->Report(); });
    }
    return devices;
  }

  Flags& flags_;
  const workers::DeviceMaker add_driver_;
};

// Planners know nnhal's own devices by their names, which a plug-in's may therefore not have.
absl::Status AddPlugin(const std::string& file, const Arguments& own_names, DeviceFactory& factory,
                       Devices& devices) {
  NNHAL_ASSIGN_OR_RETURN(const Devices added, factory.Plugin(file));
  for (const std::shared_ptr<Device>& device : added) {
    const std::string& name = device->info().name;
    const auto has_the_name = [&](const auto& other) { return other->info().name == name; };
    if (std::ranges::count(own_names, name) > 0 || std::ranges::any_of(devices, has_the_name)) {
      return InvalidArgument("the device name ", name, " is taken");
    }
    devices.push_back(device);
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  workers::RunWorkerIfAsked(argc, argv, LoadBackends);
  const Arguments own_names = {"cpu", "reference", "vulkan"};
  auto parsed = ParseFlags(argc, argv, own_names);
  if (const auto* status = std::get_if<ExitStatus>(&parsed)) return status->value;
  auto& flags = std::get<Flags>(parsed);
  SetLogLevel(flags.log_level);
  SetLogFormat(flags.log_format);
  const absl::StatusOr<WeightDigest> digest = WeightDigest::WithRandomKey();
  if (!digest.ok()) {
    Log(LogLevel::kError, digest.status().message());
    return EXIT_FAILURE;
  }
  DeviceFactory factory(flags, {*digest, flags.shares_weights_across_accounts});
  Devices devices;
  for (auto name = flags.backends.begin(); name != flags.backends.end(); ++name) {
    if (std::find(flags.backends.begin(), name, *name) != name) continue;
    const absl::StatusOr<Devices> made = factory.Own(*name);
    if (made.ok()) {
      devices.insert(devices.end(), made->begin(), made->end());
    } else {
      const bool is_usual = absl::IsUnavailable(made.status()) && flags.backends == own_names;
      Log(is_usual ? LogLevel::kInfo : LogLevel::kWarning, "starting without ", *name, ": ",
          made.status().message());
    }
  }
  for (const std::string& file : flags.plugins) {
    if (const absl::Status added = AddPlugin(file, own_names, factory, devices); !added.ok()) {
      Log(LogLevel::kError, "plug-in ", Quoted(file), ": ", added.message());
      return EXIT_FAILURE;
    }
  }
  return RunDaemon(flags.daemon, std::move(devices));
}

}  // namespace
}  // namespace nnhal::service

int main(int argc, char** argv) { return nnhal::service::Main(argc, argv); }
