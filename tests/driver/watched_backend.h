#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "hal/backend.h"

namespace nnhal {

// Another backend, with a count of what it is given to run, and some of its wishes changed.
class WatchedBackend : public Backend {
 public:
  struct Changes {
    std::optional<bool> compile_loops;
    std::optional<double> work_per_slice;
    std::optional<std::chrono::nanoseconds> time_per_slice;
  };

  explicit WatchedBackend(std::shared_ptr<Backend> inner, const Changes& changes = {})
      : inner_(std::move(inner)), info_(inner_->info()) {
    bool& compile_loops = info_.optimizations.compile_loops;
    compile_loops = changes.compile_loops.value_or(compile_loops);
    info_.work_per_slice = changes.work_per_slice.value_or(info_.work_per_slice);
    info_.time_per_slice = changes.time_per_slice.value_or(info_.time_per_slice);
  }

  const BackendInfo& info() const override { return info_; }
  absl::Status Supports(const Graph& graph, const Node& node) const override {
    return inner_->Supports(graph, node);
  }
  absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const override {
    return inner_->SupportsUnresolved(graph, node);
  }
  absl::StatusOr<std::vector<int32_t>> PackAhead(const Graph& graph,
                                                 WeightCache& weights) override {
    return inner_->PackAhead(graph, weights);
  }
  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override {
    return inner_->Compile(graph);
  }
  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t size) override {
    return inner_->Allocate(size);
  }
  absl::StatusOr<std::unique_ptr<Buffer>> AllocateStaged(int64_t size) override {
    return inner_->AllocateStaged(size);
  }
  absl::StatusOr<std::unique_ptr<Buffer>> Import(const Memory& pool) override {
    return inner_->Import(pool);
  }
  int64_t DeviceMemoryBytes() const override { return inner_->DeviceMemoryBytes(); }
  void Submit(const Submission& submission, Fence& done) override {
    ++submissions;
    commands_run += submission.command_count * submission.repeat.passes;
    longest_repeat = std::max(longest_repeat.load(), submission.repeat.passes);
    inner_->Submit(submission, done);
  }

  std::atomic<int64_t> submissions = 0;
  std::atomic<int64_t> commands_run = 0;
  std::atomic<int64_t> longest_repeat = 0;

 protected:
  const std::shared_ptr<Backend> inner_;
  BackendInfo info_;
};

}  // namespace nnhal
