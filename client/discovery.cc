#include "client/discovery.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/connection.h"
#include "client/log.h"
#include "client/remote_device.h"
#include "hal/status.h"
#include "proto/unix_socket.h"

namespace nnhal {
namespace {

constexpr char kPrivateAddress[] = "private";

std::vector<std::string> TargetsFromEnvironment() {
  const char* list = std::getenv("NNHAL_TARGET");
  std::vector<std::string> targets =
      absl::StrSplit(list != nullptr ? list : "", ',', absl::SkipWhitespace());
  for (std::string& target : targets) absl::StripAsciiWhitespace(&target);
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

void AddDevices(const std::shared_ptr<Connection>& connection, const std::string& address,
                std::vector<DeviceEntry>& devices) {
  for (const DeviceInfo& info : connection->devices()) {
    devices.push_back({.device = CreateRemoteDevice(connection, info),
                       .address = address,
                       .is_private = address == kPrivateAddress,
                       .connection = connection});
  }
}

void AddDevicesIn(const std::filesystem::path& folder, std::vector<DeviceEntry>& devices) {
  for (const std::string& address : SocketsIn(folder)) {
    if (const auto connection = Connection::Open(address); connection.ok()) {
      AddDevices(*connection, address, devices);
    } else {
      LogIfAsked(connection.status().message());  // Stale, or another user's.
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<DeviceEntry>> DiscoverDevices(const ClientOptions& options) {
  std::vector<DeviceEntry> devices;
  const auto targets = options.targets.empty() ? TargetsFromEnvironment() : options.targets;
  for (const std::string& address : targets) {
    NNHAL_ASSIGN_OR_RETURN(const auto connection, Connection::Open(address));
    AddDevices(connection, address, devices);
  }
  if (!targets.empty()) return devices;

  std::vector<std::filesystem::path> folders = proto::SocketFolders();
  folders.erase(std::ranges::unique(folders).begin(), folders.end());
  for (const std::filesystem::path& folder : folders) AddDevicesIn(folder, devices);
  const auto is_cpu = [](const DeviceEntry& entry) { return entry.device->info().name == "cpu"; };
  if (std::ranges::none_of(devices, is_cpu)) {
    LogIfAsked("no daemon with a cpu device is running, so a private one is started");
    NNHAL_ASSIGN_OR_RETURN(const auto connection,
                           Connection::OpenPrivate(options.private_daemon_threads));
    AddDevices(connection, kPrivateAddress, devices);
  }
  return devices;
}

}  // namespace nnhal
