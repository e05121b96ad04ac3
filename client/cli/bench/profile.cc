#include "client/cli/bench/profile.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "client/cli/bench/progress.h"
#include "client/cli/bench/timing.h"
#include "client/cli/columns.h"
#include "client/cli/results.h"
#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

using Stopwatch = std::chrono::steady_clock;

constexpr int kMostRuns = 50;
constexpr std::chrono::seconds kEnoughTime{5};

std::string ShareText(double share) { return FixedText(100 * share) + " %"; }

std::string TotalsText(std::span<const CommandSummary> commands) {
  struct Total {
    std::string name;
    int count = 0;
    double microseconds = 0;
    double share = 0;
  };
  std::map<std::string, Total> by_name;
  for (const CommandSummary& each : commands) {
    Total& total = by_name[each.command.name];
    total = {each.command.name, total.count + 1, total.microseconds + each.median_us,
             total.share + each.share};
  }
  std::vector<Total> totals;
  totals.reserve(by_name.size());
  for (const auto& [name, total] : by_name) totals.push_back(total);
  std::ranges::sort(totals, std::greater(), &Total::microseconds);
  Rows rows = {{"KIND", "COMMANDS", "TOTAL US", "SHARE"}};
  for (const auto& [name, count, microseconds, share] : totals) {
    rows.push_back({Printable(name), Text(count), FixedText(microseconds), ShareText(share)});
  }
  return ColumnsText("<>>>", rows);
}

// A device that mixes the reference's kernels with its own names their commands so.
std::string ReferenceShareText(std::span<const CommandSummary> commands) {
  int count = 0;
  double share = 0;
  for (const CommandSummary& each : commands) {
    if (!each.command.name.ends_with(" (reference)")) continue;
    ++count;
    share += each.share;
  }
  if (count == 0) return "";
  return Text("\nReference kernels, which are slow, run ", Counted(count, "command"), " and take ",
              ShareText(share), " of the time.\n");
}

}  // namespace

absl::StatusOr<std::vector<ProfiledRun>> ProfileRuns(const CompiledModel& compiled,
                                                     const std::vector<Array>& inputs, int runs) {
  runs = std::min(runs, kMostRuns);
  Progress progress("profiling", runs);
  NNHAL_ASSIGN_OR_RETURN(RepeatedRun run, RepeatedRun::Create(compiled, inputs));
  std::vector<ProfiledRun> profiled;
  const Stopwatch::time_point end = Stopwatch::now() + kEnoughTime;
  do {
    const Stopwatch::time_point start = Stopwatch::now();
    NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, run.Run({.profile = true}));
    profiled.push_back({Stopwatch::now() - start, std::move(result.profile)});
    progress.SetDone(std::ssize(profiled));
  } while (std::ssize(profiled) < runs && Stopwatch::now() < end);
  return profiled;
}

std::vector<CommandSummary> Summarize(std::span<const ProfiledRun> runs) {
  // Commands of one run may look alike, so they are numbered too.
  using Look = std::tuple<std::string, int64_t, std::vector<int32_t>>;
  std::map<std::pair<Look, int>, size_t> places;
  std::vector<CommandSummary> summaries;
  std::vector<std::vector<double>> times;
  for (const ProfiledRun& run : runs) {
    std::map<Look, int> seen;
    for (const auto& [command, start, duration, passes] : run.commands) {
      const Look look = {command.name, command.subgraph, command.operations};
      const auto [place, is_new] = places.emplace(std::pair(look, seen[look]++), summaries.size());
      if (is_new) {
        summaries.push_back({command, passes});
        times.emplace_back();
      }
      times[place->second].push_back(std::chrono::duration<double, std::micro>(duration).count());
    }
  }
  double sum = 0;
  for (size_t i = 0; i < summaries.size(); ++i) {
    std::ranges::sort(times[i]);
    sum += summaries[i].median_us = Median(times[i]);
  }
  for (CommandSummary& summary : summaries) summary.share = sum > 0 ? summary.median_us / sum : 0;
  return summaries;
}

std::string ProfileText(std::span<const CommandSummary> commands, const NodeNames& names) {
  if (commands.empty()) return "The device reported no commands.\n";
  Rows rows = {{"COMMAND", "PASSES", "MEDIAN US", "SHARE", "SOURCE"}};
  for (const auto& [command, passes, median_us, share] : commands) {
    rows.push_back({Printable(command.name), Text(passes), FixedText(median_us), ShareText(share),
                    names.Name(command.subgraph, command.operations, kMainSubgraph)});
  }
  return ColumnsText("<>>><", rows) + "\n" + TotalsText(commands) + ReferenceShareText(commands);
}

}  // namespace nnhal::cli
