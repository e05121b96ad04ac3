// Where the time of a run goes.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/node_names.h"
#include "client/compiled_model.h"

namespace nnhal::cli {

struct ProfiledRun {
  std::chrono::nanoseconds duration{0};  // Of the whole call.
  std::vector<CommandTime> commands;
};

// Runs the model `runs` times, or fewer if that takes long.
absl::StatusOr<std::vector<ProfiledRun>> ProfileRuns(const CompiledModel& compiled,
                                                     const std::vector<Array>& inputs, int runs);

struct CommandSummary {
  CommandDescription command;
  int64_t passes = 1;
  double median_us = 0;  // Over the runs in which it ran.
  double share = 0;      // Of the sum of all medians.
};

// In the order in which they first ran.
std::vector<CommandSummary> Summarize(std::span<const ProfiledRun> runs);

// A table of the commands, and one of their totals by name.
std::string ProfileText(std::span<const CommandSummary> commands, const NodeNames& names);

}  // namespace nnhal::cli
