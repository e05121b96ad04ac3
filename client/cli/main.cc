// The `nnhal` program: its flags, its help and its exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "client/cli/bench/timing.h"
#include "client/cli/commands.h"
#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

constexpr const char* kFooter = R"(Examples:
  nnhal devices
  nnhal run model.tflite cat.jpg --labels labels.txt
  nnhal bench model.tflite --threads 2
  nnhal explain model.tflite
  nnhal status

NNHAL_TARGET lists the daemons to use, such as unix:/run/nnhal/cpu.sock. Without it nnhal
looks for running ones, and starts a private one if it finds none.
The exit status is 0, 1 for a failure, or 2 for wrong usage.)";

constexpr const char* kRunFooter = R"(Examples:
  nnhal run model.tflite cat.jpg --labels labels.txt
  nnhal run float_model.tflite cat.jpg --pixel-range -1,1
  nnhal run encoder.onnx mask=mask.npy tokens=tokens.npy
  nnhal run model.tflite a.npy b.npy --device reference --output-dir results)";

constexpr const char* kBenchFooter = R"(Examples:
  nnhal bench model.tflite
  nnhal bench model.tflite input.npy --threads 1 --runs 1000 --json
  nnhal bench model.tflite --device vulkan --precision reduced --seconds 5
  nnhal bench model.tflite --shape tokens=1x128 --shape mask=1x128
  nnhal bench model.tflite --profile --trace trace.json)";

constexpr const char* kExplainFooter = R"(Examples:
  nnhal explain model.tflite
  nnhal explain model.tflite --graph --shape image=1x480x640x3
  nnhal explain model.tflite --device vulkan,cpu --dot | dot -Tsvg > plan.svg)";

constexpr const char* kStatusFooter = R"(Examples:
  nnhal status
  watch nnhal status
  NNHAL_TARGET=unix:/run/nnhal/nnhald.sock nnhal status --json

Root and the daemon's own user see all clients. Anyone else sees their own.)";

PixelRange ParsePixelRange(const std::string& text) {
  PixelRange range;
  char comma = 0;
  std::istringstream stream(text);
  if (!(stream >> range.black >> comma >> range.white) || comma != ',' || !stream.eof()) {
    // CLI11 takes the errors of its callbacks as exceptions, and main catches them.
    throw CLI::ValidationError("--pixel-range", "expected two numbers, got " + Quoted(text));
  }
  return range;
}

std::vector<ShapeFlag> ParseShapes(const std::vector<std::string>& texts) {
  std::vector<ShapeFlag> shapes;
  for (const std::string& text : texts) {
    const absl::StatusOr<ShapeFlag> shape = ParseShapeFlag(text);
    if (!shape.ok()) throw CLI::ValidationError("--shape", std::string(shape.status().message()));
    shapes.push_back(*shape);
  }
  return shapes;
}

double CheckedSeconds(double seconds) {
  if (seconds > 0 && std::isfinite(seconds)) return seconds;
  throw CLI::ValidationError("--seconds", Text("expected a number above 0, got ", seconds));
}

void AddModel(CLI::App& command, Flags& flags) {
  command.add_option("MODEL", flags.model, "A .tflite or .onnx file, or an nnhal.v1.Model message")
      ->type_name("FILE")
      ->required();
  command
      .add_option(
          "--signature", flags.signature,
          "Which of the file's signatures to use.\nDefault: serving_default, or the only one")
      ->type_name("KEY");
  command
      .add_option_function<std::vector<std::string>>(
          "--shape", [&flags](const auto& texts) { flags.shapes = ParseShapes(texts); },
          "The shape of an input, by its name or position. Repeat it for more.\n"
          "Default: that of the input's file, or else the model's")
      ->type_name("NAME=1x128")
      ->allow_extra_args(false);
}

void AddDevices(CLI::App& command, Flags& flags) {
  command.add_option("--device", flags.devices, "Use only these devices, as NAME or NAME@ADDRESS")
      ->type_name("NAME,...")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void AddPrecision(CLI::App& command, Flags& flags) {
  command
      .add_option("--precision", flags.precision,
                  "exact, or reduced to let a device round float32 to 16 bits.\nDefault: exact")
      ->type_name("NAME")
      ->check(CLI::IsMember({"exact", "reduced"}));
}

void AddWorkload(CLI::App& command, Flags& flags) {
  AddModel(command, flags);
  command
      .add_option("INPUT", flags.inputs,
                  "A .npy array or a JPEG, PNG, WebP or BMP picture\nper input, in order or by the "
                  "input's name")
      ->type_name("[NAME=]FILE");
  AddDevices(command, flags);
  AddPrecision(command, flags);
  command
      .add_option_function<std::string>(
          "--pixel-range",
          [&flags](const std::string& text) { flags.pixel_range = ParsePixelRange(text); },
          "The real values of black and white. Default: as the model's metadata\n"
          "says, or else 0,1 for a float input and all that a quantized one holds")
      ->type_name("LOW,HIGH");
}

void AddCount(CLI::App& command, const char* name, int& count, int most, const char* help) {
  command.add_option(name, count, help)->type_name("N")->check(CLI::Range(1, most).description(""));
}

int Fail(int exit_status, std::string message) {
  // Parts of the message come from a daemon or the command line.
  std::ranges::replace_if(message, [](unsigned char byte) { return std::iscntrl(byte) != 0; }, ' ');
  std::cerr << "nnhal: " << message << "\n";
  return exit_status;
}

int Main(int argc, char** argv) {
  // Recent releases of gRPC would add their own lines to a failure's one.
  setenv("GRPC_VERBOSITY", "ERROR", /*overwrite=*/0);
  Flags flags;
  absl::StatusOr<std::string> (*chosen)(const Flags&) = nullptr;
  CLI::App app("Runs neural networks on this machine's nnhal devices.", "nnhal");
  app.footer(kFooter)->require_subcommand(0, 1);
  app.set_version_flag("--version", "nnhal " NNHAL_VERSION);
  const auto add_command = [&](const char* name, decltype(chosen) command, const char* help,
                               const char* footer) -> CLI::App& {
    return *app.add_subcommand(name, help)->footer(footer)->callback([&chosen, command] {
      chosen = command;
    });
  };

  CLI::App& devices = add_command("devices", Devices, "List the devices that can be reached",
                                  "Example:\n  nnhal devices --json");
  devices.add_flag("--json", flags.json, "Print JSON");

  CLI::App& run = add_command("run", Run, "Run a model once, and print its results", kRunFooter);
  AddWorkload(run, flags);
  run.add_option("--labels", flags.labels,
                 "The names of the classes, one on each line or in a CSV table.\nDefault: those in "
                 "the model's metadata")
      ->type_name("FILE");
  AddCount(run, "--top", flags.top, 1'000'000, "How many classes to print. Default: 5");
  run.add_option("--output-dir", flags.output_folder, "Write output_0.npy and so on to this folder")
      ->type_name("DIR");

  CLI::App& bench = add_command(
      "bench", Bench, "Time whole calls, on seeded inputs if none are given", kBenchFooter);
  AddWorkload(bench, flags);
  AddCount(bench, "--threads", flags.threads, 1024, "For a private daemon. Default: one per CPU");
  AddCount(bench, "--runs", flags.runs, kMostTimedRuns, "How many calls to time. Default: 100");
  bench
      .add_option_function<double>(
          "--seconds", [&flags](double seconds) { flags.seconds = CheckedSeconds(seconds); },
          "Time calls for this long, instead of counting them")
      ->type_name("S")
      ->excludes("--runs");
  bench
      .add_option("--transport", flags.transport,
                  "burst, through shared memory, or grpc. Default: burst")
      ->type_name("NAME")
      ->check(CLI::IsMember({"burst", "grpc"}));
  bench.add_flag("--profile", flags.profile, "Also time each command, in runs of their own");
  bench.add_option("--trace", flags.trace_file, "Write a profile that ui.perfetto.dev opens")
      ->type_name("FILE");
  bench.add_flag("--json", flags.json, "Print JSON");

  CLI::App& explain = add_command(
      "explain", Explain, "Show where each operation runs, and what it becomes", kExplainFooter);
  AddModel(explain, flags);
  AddDevices(explain, flags);
  AddPrecision(explain, flags);
  explain.add_flag("--dot", flags.dot, "Print a picture for Graphviz")
      ->excludes(explain.add_flag("--graph", flags.graph,
                                  "Also print each step's graph, after the passes"))
      ->excludes(explain.add_flag("--json", flags.json, "Print JSON"));

  add_command("status", Status, "Show the running daemons' clients, models, memory and latency",
              kStatusFooter)
      .add_flag("--json", flags.json, "Print JSON");

  AddModel(add_command("validate", Validate,
                       "Check a model, and list its signatures, inputs and outputs",
                       "Example:\n  nnhal validate model.tflite"),
           flags);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::Error& error) {
    const std::vector<CLI::App*> commands = app.get_subcommands();
    const std::string command = commands.empty() ? "" : commands[0]->get_name() + " ";
    return Fail(kWrongUsage, Text(error.what(), " (see `nnhal ", command, "--help`)"));
  }
  if (chosen == nullptr) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  const absl::StatusOr<std::string> output = chosen(flags);
  if (!output.ok()) return Fail(kFailure, std::string(output.status().message()));
  if (!(std::cout << *output << std::flush)) return Fail(kFailure, "cannot write the results");
  return 0;
}

}  // namespace
}  // namespace nnhal::cli

int main(int argc, char** argv) { return nnhal::cli::Main(argc, argv); }
