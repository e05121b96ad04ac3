// How long a model's runs take.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/compiled_model.h"

namespace nnhal::cli {

inline constexpr int kMostTimedRuns = 10'000'000;

// The times of whole calls after a warm-up, sorted, in microseconds. There are `runs` of them, or
// if `seconds` is set, as many as start within that time.
absl::StatusOr<std::vector<double>> TimeCalls(const CompiledModel& compiled,
                                              const std::vector<Array>& inputs, int runs,
                                              std::optional<double> seconds);

struct DeviceTimes {
  double device_us = 0;
  double driver_us = 0;  // Includes the device's time.
};

// The medians of what the device reports for `runs` runs, or fewer if that takes long. A plan of
// several steps reports nothing.
absl::StatusOr<std::optional<DeviceTimes>> TimeOnDevice(const CompiledModel& compiled,
                                                        const std::vector<Array>& inputs, int runs);

// Runs a model again and again, and gives the reports that CompiledModel::Run drops. The model and
// the inputs must outlive it.
class RepeatedRun {
 public:
  // Runs the model once, to learn the sizes of its outputs.
  static absl::StatusOr<RepeatedRun> Create(const CompiledModel& compiled,
                                            const std::vector<Array>& inputs);
  RepeatedRun(RepeatedRun&&) = default;

  absl::StatusOr<ExecutionResult> Run(const ExecuteOptions& options) {
    return compiled_.RunOn(sources_, targets_, options);
  }

 private:
  RepeatedRun(const CompiledModel& compiled, const std::vector<Array>& inputs,
              std::vector<Array> outputs);

  const CompiledModel& compiled_;
  std::vector<Array> outputs_;
  std::vector<InputBuffer> sources_;
  std::vector<OutputBuffer> targets_;
};

double Median(std::span<const double> sorted);

}  // namespace nnhal::cli
