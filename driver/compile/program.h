#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/compile/profiler.h"
#include "hal/backend.h"
#include "hal/device/description.h"
#include "hal/model.h"

namespace nnhal::driver {

// What all submissions of one run have in common.
struct RunSettings {
  std::span<const Hint> hints;
  Profiler* profiler = nullptr;  // If set, each command is submitted and timed by itself.

  // If set, it grows by the time of each slice that the device takes with a clock of its own.
  std::chrono::nanoseconds* clocked = nullptr;
};

// One Graph, optimized, planned and recorded for one backend, which must outlive it. Immutable.
class Program {
 public:
  struct Options {
    Backend* folder = nullptr;  // Computes the constants that passes make.
    int64_t subgraph = kMainSubgraph;
    bool is_for_every_run = false;  // If not, it is one of many, for some shapes.

    // If given, it holds what the backend saved of this graph. If it is empty, it is filled.
    std::vector<std::byte>* saved = nullptr;
  };
  static absl::StatusOr<Program> Compile(Graph graph, Backend& backend, WeightCache& weights,
                                         const Options& options);

  int64_t arena_bytes() const { return arena_bytes_; }
  std::span<const TensorType> outputs() const { return outputs_; }
  std::span<const CommandDescription> commands() const { return descriptions_; }
  const std::string& text() const { return text_; }  // Of the graph, if it is for every run.
  double work() const { return work_; }

  size_t slice_count() const { return slice_ends_.size(); }

  // How many passes over all the commands make up the work of one slice.
  int64_t most_repeats() const { return most_repeats_; }

  // Submits one slice of the commands, and waits. `bindings` are as hal/graph/buffer.h orders them.
  absl::Status RunSlice(size_t slice, std::span<const Binding> bindings,
                        const RunSettings& settings = {}, const Repeat& repeat = {}) const;

 private:
  explicit Program(Backend& backend) : backend_(&backend) {}

  absl::Status Submit(const Submission& submission) const;
  absl::Status Profile(const Submission& whole, Profiler& profiler) const;

  Backend* backend_;
  std::vector<std::shared_ptr<const std::byte>> made_constants_;  // They outlive the commands.
  std::unique_ptr<CommandBuffer> commands_;
  std::vector<CommandDescription> descriptions_;
  std::vector<int32_t> slice_ends_;
  double work_ = 0;
  int64_t most_repeats_ = 1;
  int64_t arena_bytes_ = 0;
  std::vector<TensorType> outputs_;
  std::string text_;
};

}  // namespace nnhal::driver
