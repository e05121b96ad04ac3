#include "client/transport/discovery/discovery.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/transport/connection.h"
#include "client/transport/log.h"
#include "client/transport/remote/remote_device.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "proto/unix_socket.h"

namespace nnhal {
namespace {

constexpr char kPrivateAddress[] = "private";

std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> TargetsFromEnvironment() {
  const std::string list = Setting("NNHAL_TARGET");
  std::vector<std::string> targets;
  for (const absl::string_view part : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    const std::string item(absl::StripAsciiWhitespace(part));
    // gRPC's own lists of addresses have commas too.
    const bool continues_a_list = !targets.empty() && targets.back().starts_with("ipv") &&
                                  (absl::ascii_isdigit(item[0]) || item[0] == '[');
    if (continues_a_list) {
      targets.back() += "," + item;
    } else {
      targets.push_back(item);
    }
  }
  return targets;
}

std::vector<std::string> SocketsIn(const std::filesystem::path& folder) {
  std::vector<std::string> addresses;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    if (std::error_code ignored; file->is_socket(ignored)) {
      addresses.push_back("unix:" + file->path().string());
    }
  }
  std::ranges::sort(addresses);
  return addresses;
}

absl::Status AddDevices(DaemonLink::Opener open, const std::string& address,
                        const ClientOptions& options, std::vector<DeviceEntry>& devices) {
  NNHAL_ASSIGN_OR_RETURN(const auto link, DaemonLink::Open(std::move(open), options.transport));
  NNHAL_ASSIGN_OR_RETURN(const auto connection, link->Current());
  for (const DeviceInfo& info : connection->devices()) {
    devices.push_back(
        {remote::CreateDevice(link, info), address, address == kPrivateAddress, link});
  }
  return absl::OkStatus();
}

absl::Status AddDevicesAt(const std::string& address, const ClientOptions& options,
                          std::vector<DeviceEntry>& devices) {
  const TcpSecurity tcp = TcpSecurityOf(options);
  return AddDevices([=] { return Connection::Open(address, tcp); }, address, options, devices);
}

}  // namespace

std::vector<std::string> NamedTargets(const ClientOptions& options) {
  return options.targets.empty() ? TargetsFromEnvironment() : options.targets;
}

std::vector<std::string> LocalSockets() {
  std::vector<std::filesystem::path> folders = proto::SocketFolders();
  folders.erase(std::ranges::unique(folders).begin(), folders.end());
  std::vector<std::string> addresses;
  for (const std::filesystem::path& folder : folders) {
    std::ranges::move(SocketsIn(folder), std::back_inserter(addresses));
  }
  return addresses;
}

TcpSecurity TcpSecurityOf(const ClientOptions& options) {
  if (options.tcp) return *options.tcp;
  return {Setting("NNHAL_TLS_CERT"), Setting("NNHAL_TLS_KEY"), Setting("NNHAL_TLS_CA"),
          Setting("NNHAL_ALLOW_PLAIN_TCP") == "1"};
}

absl::StatusOr<std::vector<DeviceEntry>> DiscoverDevices(const ClientOptions& options) {
  const Patience patience(options);
  std::vector<DeviceEntry> devices;
  const std::vector<std::string> targets = NamedTargets(options);
  for (const std::string& address : targets) {
    NNHAL_RETURN_IF_ERROR(AddDevicesAt(address, options, devices));
  }
  if (!targets.empty()) return devices;

  for (const std::string& address : LocalSockets()) {
    absl::Status added = AddDevicesAt(address, options, devices);
    if (added.ok()) continue;
    if (!Patience::Check().ok()) return added;
    LogIfAsked(added.message());  // Stale, or another user's.
  }
  const auto is_cpu = [](const DeviceEntry& entry) { return entry.device->info().name == "cpu"; };
  if (std::ranges::none_of(devices, is_cpu)) {
    LogIfAsked("no daemon with a cpu device is running, so a private one is started");
    const auto open = [threads = options.private_daemon_threads] {
      return Connection::OpenPrivate(threads);
    };
    NNHAL_RETURN_IF_ERROR(AddDevices(open, kPrivateAddress, options, devices));
  }
  return devices;
}

}  // namespace nnhal
