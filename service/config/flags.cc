#include "service/config/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "proto/features.h"
#include "proto/unix_socket.h"
#include "service/config/config_file.h"
#include "service/workers/host/confinement.h"

namespace nnhal::service {
namespace {

using Arguments = std::vector<std::string>;

constexpr int kWrongUsage = 2;
constexpr const char* kNoBackend = "none";  // For a daemon that has only plug-ins.

// The help's groups. Flags in the first have no place in a file.
constexpr const char* kCommandLineOnly = "Options";
constexpr const char* kSettings = "Settings, also for the configuration file";

constexpr const char* kFooter = R"(Examples:
  nnhald --listen unix:/tmp/nnhal.sock --backend cpu --threads 4
  nnhald --socket-group video --socket-mode 0660 --quota default memory=2G
  nnhald --metrics 127.0.0.1:9464 --log-format json
  nnhald --config /etc/nnhal/nnhald.conf --check-config)";

std::string DefaultAddress() {
  return "unix:" + (proto::SocketFolders()[0] / "nnhald.sock").string();
}

// Adds a flag that takes WHO and one more word, and may be repeated.
void AddRuleFlag(CLI::App& app, const std::string& name, const char* value, const char* help,
                 Policy& policy, absl::Status (Policy::*add)(std::string_view, std::string_view)) {
  using Rules = std::vector<std::pair<std::string, std::string>>;
  const auto add_all = [&policy, name, add](const Rules& rules) {
    for (const auto& [who, rule] : rules) {
      // CLI11 takes the errors of its callbacks as exceptions, and ParseFlags catches them.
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
  app.add_option("--socket-group", options.socket_access.group, "Of the Unix sockets")
      ->type_name("GROUP");
  const auto set_memory = [&options](const std::string& text) {
    constexpr int64_t kLeast = 64 << 20;
    options.budget.memory_bytes = ParseAmount(text).value_or(0);
    if (*options.budget.memory_bytes < kLeast) {
      throw CLI::ValidationError("--memory", "expected an amount such as 2G, of at least 64M");
    }
  };
  app.add_option_function<std::string>("--memory", set_memory,
                                       "The most that the daemon and its workers use together")
      ->type_name("AMOUNT");
  app.add_option_function<int>(
         "--reserve", [&options](int percent) { options.budget.reserve_percent = percent; },
         "How much of the budget is kept for fair shares")
      ->type_name("PERCENT")
      ->check(CLI::Range(0, 90).description(""));
  AddRuleFlag(app, "--quota", "LIMITS",
              "Such as: user:1000 memory=2G,models=10\n"
              "WHO is default, user:ID, certificate:NAME, address:IP or socket:ADDRESS",
              options.policy, &Policy::AddQuota);
  AddRuleFlag(app, "--rank", "N", "A higher rank always goes first; the default is 0",
              options.policy, &Policy::AddRank);
  app.add_option("--tls-cert", options.tcp.certificate_file, "This daemon's certificate, for TCP")
      ->type_name("FILE");
  app.add_option("--tls-key", options.tcp.key_file, "Its private key")->type_name("FILE");
  app.add_option("--tls-ca", options.tcp.authority_file, "Who signs the clients' certificates")
      ->type_name("FILE");
  app.add_flag("--allow-plain-tcp", options.tcp.allow_plain, "Serve TCP to anyone, without TLS");
  app.add_option("--state-dir", options.state_folder,
                 "Where the cache's key and GPU tuning are kept")
      ->type_name("DIR")
      ->capture_default_str();
  app.add_option("--disable", options.disabled_features, "Features to withhold from clients")
      ->type_name("LIST")
      ->delimiter(',')
      ->check(CLI::IsMember(
          std::vector<std::string>(std::begin(features::kAll), std::end(features::kAll))));
}

void AddWorkerFlags(CLI::App& app, Flags& flags) {
  app.add_option_function<int>(
         "--worker-timeout",
         [&flags](int seconds) { flags.worker_timeout = std::chrono::seconds(seconds); },
         "When a worker's call counts as hung; 0 is never")
      ->type_name("SECONDS")
      ->check(CLI::Range(0, 86'400).description(""))
      ->default_str(Text(flags.worker_timeout.count()));
  using Rules = std::vector<std::pair<std::string, std::string>>;
  const auto allow = [&flags](const Rules& rules) {
    for (const auto& [whose, list] : rules) {
      for (const std::string& call : Arguments(absl::StrSplit(list, ','))) {
        if (std::ranges::count(workers::ForbiddenCalls(), call) == 0) {
          throw CLI::ValidationError("--allow-calls", Quoted(call) + " is not a forbidden call");
        }
        flags.allowed_calls.emplace_back(whose, call);
      }
    }
  };
  app.add_option_function<Rules>("--allow-calls", allow,
                                 "Let a worker make these forbidden system calls\n"
                                 "WHOSE is a plug-in's file as given, or vulkan")
      ->type_name("WHOSE LIST");
  app.add_flag("--no-workers", flags.has_no_workers,
               "Run GPU drivers and plug-ins in the daemon, as for a debugger");
}

// `names` are in the order of the enumeration.
template <typename Enum>
void AddChoice(CLI::App& app, const char* flag, Enum& chosen, const Arguments& names,
               const char* help) {
  const auto choose = [&chosen, names](const std::string& name) {
    chosen = static_cast<Enum>(std::ranges::find(names, name) - names.begin());
  };
  app.add_option_function<std::string>(flag, choose, help)
      ->type_name("NAME")
      ->check(CLI::IsMember(names))
      ->default_str(names[static_cast<size_t>(chosen)]);
}

void AddSettings(CLI::App& app, Flags& flags) {
  DaemonOptions& options = flags.daemon;
  app.add_option("--listen", options.listen, "Where to listen; may be repeated")
      ->type_name("unix:PATH|HOST:PORT")
      ->default_str(DefaultAddress());
  Arguments backend_choices = flags.backends;
  backend_choices.emplace_back(kNoBackend);
  app.add_option("--backend", flags.backends, "The devices to serve, separated by commas")
      ->type_name("LIST")
      ->delimiter(',')
      ->check(CLI::IsMember(backend_choices))
      ->capture_default_str();
  app.add_option("--plugin", flags.plugins, "Also serve a vendor's devices; may be repeated")
      ->check(CLI::ExistingFile);
  app.add_option("--threads", flags.threads, "Threads of the cpu device; 0 is one for each CPU")
      ->type_name("N")
      ->check(CLI::Range(0, kMaxThreads).description(""));
  app.add_option_function<int>(
         "--lease-idle-seconds",
         [&options](int seconds) { options.lease_idle_timeout = std::chrono::seconds(seconds); },
         "When an unused lease ends, if no connection holds it")
      ->type_name("N")
      ->check(CLI::Range(1, 86'400).description(""))
      ->default_str(Text(options.lease_idle_timeout.count()));
  AddChoice(app, "--log-level", flags.log_level, {"debug", "info", "warning", "error"},
            "debug also logs each client, model and failed call");
  AddChoice(app, "--log-format", flags.log_format, {"text", "json"},
            "json is one object on each line");
  app.add_option("--metrics", options.metrics_address, "Serve /metrics to Prometheus there")
      ->type_name("HOST:PORT");
  AddWorkerFlags(app, flags);
  AddSharingFlags(app, options);
  app.add_flag("--share-weights-across-accounts", flags.shares_weights_across_accounts,
               "Saves memory, but lets an account tell which weights another has");
}

// One reading of a list of arguments.
struct Parser {
  explicit Parser(const Arguments& backends) : flags{.backends = backends} {
    app.footer(kFooter);
    app.set_version_flag("--version", NNHAL_VERSION);
    app.add_option("--config", flags.config_file, "Read settings from this file; flags win")
        ->type_name("FILE")
        ->group(kCommandLineOnly);
    app.add_flag("--check-config", flags.only_check, "Check the settings, and exit");
    app.add_option("--inherited-sockets", flags.daemon.inherited_sockets)
        ->delimiter(',')
        ->group("");
    app.option_defaults()->group(kSettings);
    AddSettings(app, flags);
  }

  void Parse(const Arguments& arguments) {
    app.parse(Arguments(arguments.rbegin(), arguments.rend()));
  }

  Flags flags;
  CLI::App app{"Serves this machine's neural-network devices to other programs.", "nnhald"};
};

bool IsRule(const Setting& setting) {
  return setting.name == "quota" || setting.name == "rank" || setting.name == "allow-calls";
}

bool IsList(const Setting& setting) {
  return setting.name == "backend" || setting.name == "disable";
}

// What a setting would be on the command line.
absl::StatusOr<Arguments> ArgumentsOf(const Setting& setting) {
  std::string value = setting.value;
  if (IsRule(setting) || IsList(setting)) {
    Arguments items = absl::StrSplit(value, ',');
    for (std::string& item : items) absl::StripAsciiWhitespace(&item);
    value = absl::StrJoin(items, ",");
  }
  if (!IsRule(setting)) return Arguments{Text("--", setting.name, "=", value)};
  const size_t space = value.find_last_of(" \t");  // WHO may have spaces of its own.
  if (space == std::string::npos) {
    return InvalidArgument(setting.name, " takes whom it is for, a space, and the rule");
  }
  return Arguments{"--" + setting.name,
                   std::string(absl::StripAsciiWhitespace(value.substr(0, space))),
                   value.substr(space + 1)};
}

// Tries one setting by itself, so that an error can be given its line.
absl::StatusOr<Arguments> CheckedArgumentsOf(const Setting& setting, const Arguments& backends) {
  Parser trial(backends);
  const CLI::Option* option = trial.app.get_option_no_throw("--" + setting.name);
  if (option == nullptr || option->get_group() != kSettings) {
    return InvalidArgument("there is no setting ", Quoted(setting.name), " (see `nnhald --help`)");
  }
  NNHAL_ASSIGN_OR_RETURN(Arguments arguments, ArgumentsOf(setting));
  try {
    trial.Parse(arguments);
  } catch (const CLI::ParseError& error) {
    return InvalidArgument(error.what());
  }
  return arguments;
}

// The settings of the file that `command_line` names, less those that it replaces.
absl::StatusOr<Arguments> ArgumentsFromFile(const Parser& command_line, const Arguments& backends) {
  NNHAL_ASSIGN_OR_RETURN(const auto settings, ReadConfig(command_line.flags.config_file));
  Arguments all;
  std::map<std::string, int> first_lines;
  for (const Setting& setting : settings) {
    NNHAL_ASSIGN_OR_RETURN(const Arguments arguments, CheckedArgumentsOf(setting, backends),
                           "line ", setting.line);
    const int first_line = first_lines.emplace(setting.name, setting.line).first->second;
    const bool may_repeat =
        IsRule(setting) || IsList(setting) || setting.name == "listen" || setting.name == "plugin";
    if (first_line != setting.line && !may_repeat) {
      return InvalidArgument("line ", setting.line, ": ", setting.name, " is already set on line ",
                             first_line);
    }
    if (IsRule(setting) || command_line.app.count("--" + setting.name) == 0) {
      all.insert(all.end(), arguments.begin(), arguments.end());
    }
  }
  return all;
}

ExitStatus Refuse(const absl::Status& problem) {
  std::cerr << "nnhald: " << problem.message() << "\n";
  return {kWrongUsage};
}

}  // namespace

std::variant<Flags, ExitStatus> ParseFlags(int argc, char** argv, const Arguments& backends) {
  Arguments arguments(argv + std::min(argc, 1), argv + argc);
  Parser command_line(backends);
  Parser with_file(backends);
  try {
    command_line.Parse(arguments);
    if (command_line.app.count("--config") > 0) {
      const absl::StatusOr<Arguments> earlier = ArgumentsFromFile(command_line, backends);
      if (!earlier.ok()) {
        return Refuse(WithContext(earlier.status(), Quoted(command_line.flags.config_file)));
      }
      arguments.insert(arguments.begin(), earlier->begin(), earlier->end());
    }
    with_file.Parse(arguments);
  } catch (const CLI::ParseError& error) {
    return ExitStatus{command_line.app.exit(error) == 0 ? EXIT_SUCCESS : kWrongUsage};
  }

  Flags& flags = with_file.flags;
  std::erase(flags.backends, kNoBackend);
  if (flags.backends.empty() && flags.plugins.empty()) {
    return Refuse(InvalidArgument("there is no device to serve: name a backend or a plug-in"));
  }
  for (const auto& [whose, call] : flags.allowed_calls) {
    if (whose == "vulkan" || std::ranges::count(flags.plugins, whose) > 0) continue;
    return Refuse(InvalidArgument("allow-calls: ", Quoted(whose), " is not among the plug-ins"));
  }
  DaemonOptions& options = flags.daemon;
  options.version = NNHAL_VERSION;
  if (options.listen.empty() && options.inherited_sockets.empty()) {
    options.listen = {DefaultAddress()};
  }
  if (!flags.only_check) return std::move(flags);
  if (const absl::Status checked = CheckOptions(options); !checked.ok()) return Refuse(checked);
  std::cout << "The settings are valid.\n";
  return ExitStatus{EXIT_SUCCESS};
}

}  // namespace nnhal::service
