#include "client/cli/bench/trace.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/cli/json.h"

namespace nnhal::cli {
namespace {

// Slices must nest exactly, and a viewer rounds their starts and their lengths apart. Eighths of a
// microsecond are exact as floating-point numbers, and whole nanoseconds too.
double Microseconds(std::chrono::nanoseconds time) {
  return std::round(std::max<double>(time.count(), 0) / 125) / 8;
}

constexpr double kShortestSlice = 0.125;

Json Slice(const std::string& name, const char* category, double start, double duration) {
  return {{"name", name},    {"cat", category}, {"ph", "X"}, {"ts", start},
          {"dur", duration}, {"pid", 1},        {"tid", 1}};
}

Json Label(const char* kind, const std::string& name) {
  return {{"name", kind}, {"ph", "M"}, {"pid", 1}, {"tid", 1}, {"args", {{"name", name}}}};
}

}  // namespace

std::string TraceJson(std::span<const ProfiledRun> runs, const NodeNames& names,
                      const std::string& title) {
  Json events = Json::array({Label("process_name", title), Label("thread_name", "calls")});
  double run_start = 0;
  for (const ProfiledRun& run : runs) {
    const size_t call = events.size();
    events.push_back(Slice("call", "call", run_start, 0));
    double end = run_start;
    for (const auto& [command, start, duration, passes] : run.commands) {
      // With their passes added up, the commands of a loop would overlap.
      const double begin = std::max(end, run_start + Microseconds(start));
      end = begin + std::max(Microseconds(duration), kShortestSlice);
      Json slice = Slice(command.name, "command", begin, end - begin);
      slice["args"] = {{"subgraph", command.subgraph},
                       {"operations", command.operations},
                       {"source", names.Name(command.subgraph, command.operations, kMainSubgraph)},
                       {"passes", passes},
                       {"work", command.work}};
      events.push_back(std::move(slice));
    }
    end = std::max(end + kShortestSlice, run_start + Microseconds(run.duration));
    events[call]["dur"] = end - run_start;
    run_start = end;
  }
  return JsonText({{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}}, -1);
}

}  // namespace nnhal::cli
