// nnhald's settings, from its command line and its configuration file.
#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "service/daemon.h"
#include "service/monitoring/log.h"

namespace nnhal::service {

struct Flags {
  DaemonOptions daemon;
  std::vector<std::string> backends;
  std::vector<std::string> plugins;
  int threads = 0;
  bool shares_weights_across_accounts = false;
  bool has_no_workers = false;
  std::chrono::seconds worker_timeout{30};
  std::vector<std::pair<std::string, std::string>>
      allowed_calls;  // Of a plug-in's file, or vulkan.
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;
  std::string config_file;
  bool only_check = false;
};

struct ExitStatus {
  int value = 0;
};

// Gives an exit status once it has printed the help, or what is wrong. `backends` are all there
// are.
std::variant<Flags, ExitStatus> ParseFlags(int argc, char** argv,
                                           const std::vector<std::string>& backends);

}  // namespace nnhal::service
