// nnhald. This is the only file of the daemon that names backends.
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
#include "vendor/cpu/cpu_backend.h"
#include "vendor/plugin/loader.h"
#include "vendor/reference/reference_backend.h"
#include "vendor/vulkan/vulkan_backend.h"

namespace nnhal::service {
namespace {

// Unavailable if this machine lacks the hardware.
absl::StatusOr<std::shared_ptr<Backend>> CreateBackend(const std::string& name,
                                                       const Flags& flags) {
  if (name == "cpu") return cpu::CreateBackend({.threads = flags.threads});
  if (name == "reference") return reference::CreateBackend();
  NNHAL_ASSIGN_OR_RETURN(vulkan::Settings settings, vulkan::Settings::FromEnvironment());
  if (!flags.daemon.state_folder.empty())
    settings.state_folder = flags.daemon.state_folder / "vulkan";
  const bool serves_cpu = std::ranges::count(flags.backends, "cpu") > 0;
  return vulkan::CreateBackend({.settings = std::move(settings), .open_at_once = !serves_cpu});
}

// Planners know nnhal's own devices by their names, which a plug-in's may therefore not have.
absl::Status AddPlugin(const std::string& file, const std::vector<std::string>& own_names,
                       const driver::Sharing& sharing,
                       std::vector<std::shared_ptr<Device>>& devices) {
  const auto log = [file](int32_t level, const std::string& message) {
    LogLine(static_cast<LogLevel>(level), message, {{"plugin", file}});
  };
  NNHAL_ASSIGN_OR_RETURN(const plugin::Backends backends, plugin::Load(file, log));
  if (backends.empty()) log(NNHAL_LOG_WARNING, "it found no device");
  for (const std::shared_ptr<Backend>& backend : backends) {
    const std::string& name = backend->info().name;
    const auto has_the_name = [&](const auto& device) { return device->info().name == name; };
    if (std::ranges::count(own_names, name) > 0 || std::ranges::any_of(devices, has_the_name)) {
      return InvalidArgument("the device name ", name, " is taken");
    }
    devices.push_back(driver::CreateDevice(backend, reference::CreateBackend(), sharing));
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  const std::vector<std::string> own_names = {"cpu", "reference", "vulkan"};
  const auto parsed = ParseFlags(argc, argv, own_names);
  if (const auto* status = std::get_if<ExitStatus>(&parsed)) return status->value;
  const auto& flags = std::get<Flags>(parsed);
  SetLogLevel(flags.log_level);
  SetLogFormat(flags.log_format);
  const absl::StatusOr<WeightDigest> digest = WeightDigest::WithRandomKey();
  if (!digest.ok()) {
    Log(LogLevel::kError, digest.status().message());
    return EXIT_FAILURE;
  }
  const driver::Sharing sharing = {*digest, flags.shares_weights_across_accounts};
  std::vector<std::shared_ptr<Device>> devices;
  for (auto name = flags.backends.begin(); name != flags.backends.end(); ++name) {
    if (std::find(flags.backends.begin(), name, *name) != name) continue;
    const absl::StatusOr<std::shared_ptr<Backend>> backend = CreateBackend(*name, flags);
    if (backend.ok()) {
      // Folding has a reference backend to itself, so that it never waits behind a client's run.
      devices.push_back(driver::CreateDevice(*backend, reference::CreateBackend(), sharing));
    } else {
      const bool is_usual = absl::IsUnavailable(backend.status()) && flags.backends == own_names;
      Log(is_usual ? LogLevel::kInfo : LogLevel::kWarning, "starting without ", *name, ": ",
          backend.status().message());
    }
  }
  for (const std::string& file : flags.plugins) {
    if (const absl::Status added = AddPlugin(file, own_names, sharing, devices); !added.ok()) {
      Log(LogLevel::kError, "plug-in ", Quoted(file), ": ", added.message());
      return EXIT_FAILURE;
    }
  }
  return RunDaemon(flags.daemon, std::move(devices));
}

}  // namespace
}  // namespace nnhal::service

int main(int argc, char** argv) { return nnhal::service::Main(argc, argv); }
