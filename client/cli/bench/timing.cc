#include "client/cli/bench/timing.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "client/cli/bench/progress.h"
#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

using Stopwatch = std::chrono::steady_clock;

double Microseconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

// The first runs create pools, fault in pages and wake threads.
absl::Status WarmUp(const CompiledModel& compiled, const std::vector<Array>& inputs) {
  constexpr int kMostRuns = 10;
  const Stopwatch::time_point end = Stopwatch::now() + std::chrono::seconds(1);
  for (int run = 0; run < kMostRuns && Stopwatch::now() < end; ++run) {
    NNHAL_RETURN_IF_ERROR(compiled.Run(inputs).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<double>> TimeCalls(const CompiledModel& compiled,
                                              const std::vector<Array>& inputs, int runs,
                                              std::optional<double> seconds) {
  Progress progress("timing", seconds ? 0 : runs);
  NNHAL_RETURN_IF_ERROR(WarmUp(compiled, inputs));
  std::vector<double> times;
  const Stopwatch::time_point first = Stopwatch::now();
  const auto is_enough = [&] {
    if (!seconds) return std::ssize(times) == runs;
    return std::ssize(times) == kMostTimedRuns ||
           Stopwatch::now() - first >= std::chrono::duration<double>(*seconds);
  };
  do {
    const Stopwatch::time_point start = Stopwatch::now();
    NNHAL_RETURN_IF_ERROR(compiled.Run(inputs).status());
    times.push_back(Microseconds(Stopwatch::now() - start));
    progress.SetDone(std::ssize(times));
  } while (!is_enough());
  std::ranges::sort(times);
  return times;
}

absl::StatusOr<std::optional<DeviceTimes>> TimeOnDevice(const CompiledModel& compiled,
                                                        const std::vector<Array>& inputs,
                                                        int runs) {
  constexpr int kMostRuns = 25;
  const Progress progress("timing the device");
  NNHAL_ASSIGN_OR_RETURN(RepeatedRun run, RepeatedRun::Create(compiled, inputs));
  std::vector<double> on_device;
  std::vector<double> in_driver;
  const Stopwatch::time_point end = Stopwatch::now() + std::chrono::seconds(1);
  do {
    NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, run.Run({.measure_timing = true}));
    if (!result.timing) return std::nullopt;
    on_device.push_back(Microseconds(result.timing->on_device));
    in_driver.push_back(Microseconds(result.timing->in_driver));
  } while (std::ssize(on_device) < std::min(runs, kMostRuns) && Stopwatch::now() < end);
  std::ranges::sort(on_device);
  std::ranges::sort(in_driver);
  return DeviceTimes{Median(on_device), Median(in_driver)};
}

absl::StatusOr<RepeatedRun> RepeatedRun::Create(const CompiledModel& compiled,
                                                const std::vector<Array>& inputs) {
  NNHAL_ASSIGN_OR_RETURN(std::vector<Array> outputs, compiled.Run(inputs));
  return RepeatedRun(compiled, inputs, std::move(outputs));
}

RepeatedRun::RepeatedRun(const CompiledModel& compiled, const std::vector<Array>& inputs,
                         std::vector<Array> outputs)
    : compiled_(compiled), outputs_(std::move(outputs)) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    sources_.push_back(InputBufferOf(inputs[i], compiled.inputs()[i]));
  }
  for (Array& output : outputs_) {
    if (output.bytes.empty()) output.bytes.resize(output.info.element_size());  // Or it is omitted.
    targets_.push_back({output.bytes});
  }
}

double Median(std::span<const double> sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace nnhal::cli
