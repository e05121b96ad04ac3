#include "client/cli/commands.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <utility>

#include "client/cli/bench/profile.h"
#include "client/cli/bench/progress.h"
#include "client/cli/bench/timing.h"
#include "client/cli/bench/trace.h"
#include "client/cli/columns.h"
#include "client/cli/explain/explain.h"
#include "client/cli/json.h"
#include "client/cli/results.h"
#include "client/cli/status_report.h"
#include "client/cli/workload.h"
#include "client/client.h"
#include "client/import/common/files.h"
#include "client/model_file.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "hal/validation/names.h"

namespace nnhal::cli {
namespace {

using Stopwatch = std::chrono::steady_clock;

std::string DeviceTable(const std::vector<DeviceEntry>& devices) {
  Rows rows = {{"NAME", "TYPE", "VERSION", "ADDRESS"}};
  for (const DeviceEntry& entry : devices) {
    const DeviceInfo& info = entry.device->info();
    rows.push_back({Printable(info.name), Text(info.type), Printable(info.version),
                    entry.is_private ? "private (a daemon started for this command)"
                                     : Printable(entry.address)});
  }
  return ColumnsText("<<<<", rows);
}

// It takes the model, whose weights are not needed here once the daemon has them.
absl::StatusOr<CompiledModel> Compile(const Client& client, ValidatedModel&& model,
                                      const Flags& flags) {
  const Progress progress("compiling");
  absl::StatusOr<CompiledModel> compiled =
      client.Compile(ValidatedModel(std::move(model)), {.devices = flags.devices});
  TrimHeap();
  return compiled;
}

absl::StatusOr<Labels> LoadLabels(const std::string& path) {
  NNHAL_ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxLabelFileBytes));
  return Labels::Parse(file);
}

double MicrosecondsSince(Stopwatch::time_point start) {
  return std::chrono::duration<double, std::micro>(Stopwatch::now() - start).count();
}

// Whether the device that got the model belongs to a daemon that this program started.
bool RunsPrivately(const Client& client, const CompiledModel& compiled, const Flags& flags) {
  const std::string& name = compiled.device().name;
  const auto names_its_address = [&](const std::string& device) {
    return device.starts_with(name + "@");
  };
  const auto exact = std::ranges::find_if(flags.devices, names_its_address);
  const absl::StatusOr<DeviceEntry> entry =
      client.FindDevice(exact != flags.devices.end() ? *exact : name);
  return entry.ok() && entry->is_private;
}

// Also writes the trace, if one is wanted.
absl::StatusOr<std::vector<CommandSummary>> Profile(const CompiledModel& compiled,
                                                    const std::vector<Array>& inputs, int most_runs,
                                                    const NodeNames& names, const Flags& flags) {
  if (!flags.profile && !flags.trace_file) return std::vector<CommandSummary>();
  NNHAL_ASSIGN_OR_RETURN(const auto runs, ProfileRuns(compiled, inputs, most_runs));
  if (flags.trace_file) {
    const std::string trace =
        TraceJson(runs, names, Text(flags.model, " on ", compiled.device().name));
    if (!(std::ofstream(*flags.trace_file) << trace << std::flush)) {
      return SystemError(Text("cannot write ", Quoted(*flags.trace_file)));
    }
  }
  return Summarize(runs);
}

std::string DeviceTimesText(const DeviceTimes& times) {
  return Text("driver   ", FixedText(times.driver_us), " us, of which ", FixedText(times.device_us),
              " on the device\n");
}

Json ProfileJson(const std::vector<CommandSummary>& commands, const NodeNames& names) {
  Json list = Json::array();
  for (const auto& [command, passes, median_us, share] : commands) {
    list.push_back({{"name", command.name},
                    {"subgraph", command.subgraph},
                    {"operations", command.operations},
                    {"nodes", names.ToJson(command.subgraph, command.operations)},
                    {"work", command.work},
                    {"passes", passes},
                    {"median_us", median_us},
                    {"share", share}});
  }
  return list;
}

// What `validate` says of one signature.
absl::StatusOr<std::string> Describe(const ModelFile& file, const Flags& flags) {
  NNHAL_ASSIGN_OR_RETURN(const std::string key, file.FindSignature(flags.signature));
  NNHAL_ASSIGN_OR_RETURN(const Workload workload, LoadWorkload(file, flags, Purpose::kDescribe));
  const LoadedModel& model = workload.model;
  std::string text = Text("valid: ", Counted(std::ssize(model.model->main.operations), "operation"),
                          " on ", Counted(std::ssize(model.model->main.operands), "operand"),
                          key.empty() ? "" : ", in signature " + Quoted(key), "\n");
  const ModelInterface& interface = *model.model.interface();
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    text += OperandHeading("input", i, interface.inputs[i], model.inputs[i]);
  }
  if (const std::vector<std::string> optional = file.OptionalInputs(); !optional.empty()) {
    text += Text("optional inputs: ", QuotedList(optional), "\n");
  }
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    text += OperandHeading("output", i, interface.outputs[i], model.outputs[i]);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> Devices(const Flags& flags) {
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  if (!flags.json) return DeviceTable(client.devices());
  Json list = Json::array();
  for (const DeviceEntry& entry : client.devices()) {
    const DeviceInfo& info = entry.device->info();
    list.push_back({{"name", info.name},
                    {"type", Text(info.type)},
                    {"version", info.version},
                    {"address", entry.address},
                    {"private", entry.is_private}});
  }
  return JsonText(list);
}

absl::StatusOr<std::string> Run(const Flags& flags) {
  NNHAL_ASSIGN_OR_RETURN(Workload workload, LoadWorkload(flags, Purpose::kRun));
  LoadedModel& model = workload.model;
  std::optional<Labels> labels;
  if (flags.labels) {
    NNHAL_ASSIGN_OR_RETURN(labels, LoadLabels(*flags.labels), "labels ", Quoted(*flags.labels));
  }
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel compiled,
                         Compile(client, std::move(model.model), flags));
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                         WithProgress("running", [&] { return compiled.Run(workload.inputs); }));
  if (flags.output_folder) {
    NNHAL_RETURN_IF_ERROR(SaveOutputs(outputs, model.outputs, *flags.output_folder));
  }
  NNHAL_ASSIGN_OR_RETURN(const ClassNames names,
                         labels ? NameClasses(*labels, outputs, model.outputs)
                                : workload.metadata.NameClasses(outputs, model.outputs));
  std::cerr << workload.metadata.notes();
  return ResultsText(outputs, model.outputs, names, flags.top);
}

absl::StatusOr<std::string> Bench(const Flags& flags) {
  NNHAL_ASSIGN_OR_RETURN(Workload workload, LoadWorkload(flags, Purpose::kTime));
  const std::vector<Array>& inputs = workload.inputs;
  const NodeNames names(*workload.model.model);
  NNHAL_ASSIGN_OR_RETURN(
      const Client client,
      Client::Connect(
          {.private_daemon_threads = flags.threads,
           .transport = flags.transport == "grpc" ? Transport::kGrpc : Transport::kBurst}));
  const Stopwatch::time_point start = Stopwatch::now();
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel compiled,
                         Compile(client, std::move(workload.model.model), flags));
  const double prepare_ms = MicrosecondsSince(start) / 1000;
  if (flags.threads > 0 && !RunsPrivately(client, compiled, flags)) {
    std::cerr << "nnhal: --threads has no effect, since the daemon was already running\n";
  }
  NNHAL_ASSIGN_OR_RETURN(const std::vector<double> times,
                         TimeCalls(compiled, inputs, flags.runs, flags.seconds));
  const int runs = static_cast<int>(times.size());
  const double median = Median(times);
  const double p99 = times[DivideRoundingUp(99 * std::ssize(times), 100) - 1];
  NNHAL_ASSIGN_OR_RETURN(const auto reported, TimeOnDevice(compiled, inputs, runs));
  NNHAL_ASSIGN_OR_RETURN(const auto commands, Profile(compiled, inputs, runs, names, flags));
  std::cerr << workload.metadata.notes();
  if (flags.json) {
    Json report = {{"device", compiled.device().name},
                   {"runs", runs},
                   {"shapes", ShapesJson(workload.shapes)},
                   {"load_ms", workload.load_ms},
                   {"prepare_ms", prepare_ms},
                   {"min_us", times.front()},
                   {"median_us", median},
                   {"p99_us", p99},
                   {"device_us", reported ? Json(reported->device_us) : Json()},
                   {"driver_us", reported ? Json(reported->driver_us) : Json()}};
    if (flags.profile) report["commands"] = ProfileJson(commands, names);
    return JsonText(report);
  }
  return Text("device   ", Printable(compiled.device().name), "\n",
              ShapesText(workload.shapes, "shape    "), "runs     ", runs, "\nload     ",
              FixedText(workload.load_ms), " ms\nprepare  ", FixedText(prepare_ms),
              " ms\nmin      ", FixedText(times.front()), " us\nmedian   ", FixedText(median),
              " us\np99      ", FixedText(p99), " us\n", reported ? DeviceTimesText(*reported) : "",
              flags.profile ? "\n" + ProfileText(commands, names) : "");
}

absl::StatusOr<std::string> Explain(const Flags& flags) {
  NNHAL_ASSIGN_OR_RETURN(const Workload workload, LoadWorkload(flags, Purpose::kCompile));
  const LoadedModel& model = workload.model;
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  NNHAL_ASSIGN_OR_RETURN(const Explanation explanation, WithProgress("compiling", [&] {
                           return client.Explain(model.model, {.devices = flags.devices});
                         }));
  if (flags.dot) {
    return ShapesText(workload.shapes, "// shape ") + ExplanationDot(explanation, *model.model);
  }
  if (!flags.json) {
    return ShapesText(workload.shapes, "shape ") +
           ExplanationText(explanation, *model.model, flags.graph);
  }
  Json report = ExplanationJson(explanation, *model.model);
  report["shapes"] = ShapesJson(workload.shapes);
  return JsonText(report);
}

absl::StatusOr<std::string> Status(const Flags& flags) {
  NNHAL_ASSIGN_OR_RETURN(const auto daemons,
                         WithProgress("waiting for the daemon", [] { return GetDaemonStatus(); }));
  return flags.json ? StatusJson(daemons) : StatusText(daemons);
}

absl::StatusOr<std::string> Validate(const Flags& flags) {
  NNHAL_ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Open(flags.model));
  if (file.signatures().size() <= 1 || !flags.signature.empty() || !flags.shapes.empty()) {
    return Describe(file, flags);
  }
  // The file is of use if its default signature is, or without one, if any is.
  const absl::StatusOr<std::string> default_key = file.FindSignature("");
  std::string text;
  absl::Status first_failure;
  bool any_is_valid = false;
  for (const std::string& key : file.signatures()) {
    const absl::StatusOr<std::string> own = Describe(file, {.signature = key});
    if (default_key.ok() && *default_key == key) NNHAL_RETURN_IF_ERROR(own.status());
    first_failure.Update(own.status());
    any_is_valid |= own.ok();
    text += (text.empty() ? "" : "\n") +
            own.value_or(Text("not valid: ", own.status().message(), "\n"));
  }
  if (!any_is_valid) return first_failure;
  return text;
}

}  // namespace nnhal::cli
