// nnhald. This is the only file of the daemon that names backends.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "driver/driver.h"
#include "proto/features.h"
#include "proto/unix_socket.h"
#include "service/daemon.h"
#include "service/log.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::service {
namespace {

constexpr int kWrongUsage = 2;
constexpr int kMaxThreads = 1024;

std::shared_ptr<Device> CreateDevice(const std::string& name, int threads) {
  // Folding has a reference backend to itself, so that it never waits behind a client's run.
  return driver::CreateDevice(
      name == "cpu" ? cpu::CreateBackend({.threads = threads}) : reference::CreateBackend(),
      reference::CreateBackend());
}

// Adds a flag that takes WHO and one more word, and may be repeated.
void AddRuleFlag(CLI::App& app, const std::string& name, const char* value, const char* help,
                 Policy& policy, absl::Status (Policy::*add)(std::string_view, std::string_view)) {
  using Rules = std::vector<std::pair<std::string, std::string>>;
  const auto add_all = [&policy, name, add](const Rules& rules) {
    for (const auto& [who, rule] : rules) {
      // CLI11 takes the errors of its callbacks as exceptions, and Main catches them.
      if (const absl::Status added = (policy.*add)(who, rule); !added.ok()) {
        throw CLI::ValidationError(name, std::string(added.message()));
      }
    }
  };
  app.add_option_function<Rules>(name, add_all, help)->type_name(Text("WHO ", value));
}

void AddSharingFlags(CLI::App& app, DaemonOptions& options) {
  const auto set_mode = [&options](const std::string& digits) {
    const bool has_three = digits.size() == 3 || (digits.size() == 4 && digits[0] == '0');
    if (!has_three || digits.find_first_not_of("01234567") != std::string::npos) {
      throw CLI::ValidationError("--socket-mode", "expected octal digits such as 0660");
    }
    options.socket_access.mode = std::stoi(digits, nullptr, 8);
  };
  app.add_option_function<std::string>("--socket-mode", set_mode, "Of the Unix sockets")
      ->type_name("OCTAL")
      ->default_str("0600");
  app.add_option("--socket-group", options.socket_access.group, "Of the Unix sockets");
  AddRuleFlag(app, "--quota", "LIMITS",
              "Such as: user:1000 memory=2G,models=10\n"
              "WHO is default, user:ID, certificate:NAME, address:IP or socket:ADDRESS",
              options.policy, &Policy::AddQuota);
  AddRuleFlag(app, "--rank", "N", "A higher rank always goes first; the default is 0",
              options.policy, &Policy::AddRank);
  app.add_option("--tls-cert", options.tcp.certificate_file, "This daemon's certificate, for TCP");
  app.add_option("--tls-key", options.tcp.key_file, "Its private key");
  app.add_option("--tls-ca", options.tcp.authority_file, "Who signs the clients' certificates");
  app.add_flag("--allow-plain-tcp", options.tcp.allow_plain, "Serve TCP to anyone, without TLS");
  app.add_option("--state-dir", options.state_folder, "Where the compilation cache's key is kept")
      ->capture_default_str();
  app.add_option("--disable", options.disabled_features, "Features to withhold from clients")
      ->delimiter(',')
      ->check(CLI::IsMember(
          std::vector<std::string>(std::begin(features::kAll), std::end(features::kAll))));
}

int Main(int argc, char** argv) {
  DaemonOptions options;
  std::vector<std::string> backends = {"cpu", "reference"};
  int threads = 0;
  int idle_seconds = static_cast<int>(options.lease_idle_timeout.count());
  std::string log_level = "info";
  const std::map<std::string, LogLevel> log_levels = {{"debug", LogLevel::kDebug},
                                                      {"info", LogLevel::kInfo},
                                                      {"warning", LogLevel::kWarning},
                                                      {"error", LogLevel::kError}};
  const std::string default_address =
      "unix:" + (proto::SocketFolders()[0] / "nnhald.sock").string();

  CLI::App app("Serves this machine's neural-network devices to other programs.", "nnhald");
  app.footer("Example: nnhald --listen unix:/tmp/nnhal.sock --backend cpu --threads 4");
  app.set_version_flag("--version", NNHAL_VERSION);
  app.add_option("--listen", options.listen, "Where to listen; may be repeated")
      ->type_name("unix:PATH|HOST:PORT")
      ->default_str(default_address);
  app.add_option("--backend", backends, "The devices to serve, separated by commas")
      ->delimiter(',')
      ->check(CLI::IsMember(backends))
      ->capture_default_str();
  app.add_option("--threads", threads, "Threads of the cpu device; 0 is one for each CPU")
      ->check(CLI::Range(0, kMaxThreads));
  app.add_option("--lease-idle-seconds", idle_seconds,
                 "When an unused lease ends, if no connection holds it")
      ->check(CLI::Range(1, 86'400))
      ->capture_default_str();
  app.add_option("--log-level", log_level, "debug also logs each refused call")
      ->check(CLI::IsMember(log_levels))
      ->capture_default_str();
  AddSharingFlags(app, options);
  app.add_option("--inherited-sockets", options.inherited_sockets)->delimiter(',')->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kWrongUsage;
  }

  SetLogLevel(log_levels.at(log_level));
  options.lease_idle_timeout = std::chrono::seconds(idle_seconds);
  if (options.listen.empty() && options.inherited_sockets.empty()) {
    options.listen = {default_address};
  }
  std::vector<std::shared_ptr<Device>> devices;
  for (auto name = backends.begin(); name != backends.end(); ++name) {
    const bool is_repeat = std::find(backends.begin(), name, *name) != name;
    if (!is_repeat) devices.push_back(CreateDevice(*name, threads));
  }
  return RunDaemon(options, std::move(devices));
}

}  // namespace
}  // namespace nnhal::service

int main(int argc, char** argv) { return nnhal::service::Main(argc, argv); }
