// A backend shaped like a card on a bus. Its memory cannot be mapped, it can use no client's pool,
// it keeps its own copy of the weights, and only its own thread touches any of that. It shows that
// the driver needs nothing but the Backend interface.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "hal/backend.h"

namespace nnhal {

class DiscreteBackend final : public Backend {
 public:
  explicit DiscreteBackend(double work_per_slice = 5e7);

  const BackendInfo& info() const override { return info_; }
  absl::Status Supports(const Graph& graph, const Node& node) const override;
  absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const override;
  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override;
  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t size) override;
  absl::StatusOr<std::unique_ptr<Buffer>> Import(const Memory& pool) override;
  void Submit(const Submission& submission, Fence& done) override;

  // Queues `job` for the device's thread.
  void Enqueue(std::function<absl::Status()> job, Fence& done);

  // What tests can see of the driver's work.
  struct Counters {
    std::atomic<int> graphs = 0;
    std::atomic<int> nodes = 0;
    std::atomic<int> weight_uploads = 0;
    std::atomic<int> allocations = 0;
    std::atomic<int> submissions = 0;
  };
  Counters counters;

 private:
  void Work(const std::stop_token& stop);

  const BackendInfo info_;
  const std::shared_ptr<Backend> silicon_;  // The reference backend does the arithmetic.
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::function<void()>> jobs_;
  std::jthread thread_;
};

}  // namespace nnhal
