#include "tests/driver/discrete_backend.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "hal/graph/host_backend.h"
#include "hal/graph/weight_cache.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal {
namespace {

// Transfers go through the queue, as DMA would.
class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(DiscreteBackend& device, std::unique_ptr<HostBuffer> cells)
      : device_(device), cells_(std::move(cells)) {}

  int64_t size() const override { return cells_->size(); }
  absl::Status Write(int64_t offset, std::span<const std::byte> bytes) override {
    return Transfer(offset, bytes.size(), [&] { return cells_->Write(offset, bytes); });
  }
  absl::Status Read(int64_t offset, std::span<std::byte> bytes) const override {
    return Transfer(offset, bytes.size(), [&] { return cells_->Read(offset, bytes); });
  }

  Buffer* cells() const { return cells_.get(); }

 private:
  absl::Status Transfer(int64_t offset, int64_t length, std::function<absl::Status()> copy) const {
    if (offset < 0 || offset + length > size()) return GeneralFailure("a transfer is out of range");
    Fence done;
    device_.Enqueue(std::move(copy), done);
    return done.Wait();
  }

  DiscreteBackend& device_;
  const std::unique_ptr<HostBuffer> cells_;
};

class DeviceCompilation final : public Compilation {
 public:
  DeviceCompilation(Graph graph, Backend& silicon, std::atomic<int>& uploads)
      : graph_(std::move(graph)), inner_(*silicon.Compile(graph_)), uploads_(uploads) {}

  std::span<const CommandInfo> commands() const override { return inner_->commands(); }

  absl::StatusOr<std::unique_ptr<CommandBuffer>> Record(const MemoryPlan& plan,
                                                        WeightCache& weights) override {
    using Bytes = std::vector<std::byte>;
    for (Tensor& tensor : graph_.tensors) {
      const std::byte* source = tensor.constant.get();
      if (source == nullptr) continue;
      const auto upload = [&]() -> absl::StatusOr<std::shared_ptr<Bytes>> {
        ++uploads_;
        return std::make_shared<Bytes>(source, source + tensor.byte_size());
      };
      NNHAL_ASSIGN_OR_RETURN(const auto copy, weights.Get<Bytes>({&tensor}, Recipe("upload"),
                                                                 tensor.byte_size(), upload));
      tensor.constant = {copy, copy->data()};
    }
    WeightCache uploaded;  // It leaves them where they are.
    return inner_->Record(plan, uploaded);
  }

 private:
  Graph graph_;
  const std::unique_ptr<Compilation> inner_;
  std::atomic<int>& uploads_;
};

}  // namespace

DiscreteBackend::DiscreteBackend(double work_per_slice)
    : info_{.name = "discrete",
            .type = DeviceType::kAccelerator,
            .capabilities = Capabilities::Uniform({0.5, 0.5}),
            .optimizations = {.fold_constants = true,
                              .fuse_activations = true,
                              .remove_dead_nodes = true,
                              .reuse_arena = true,
                              .compile_loops = true},
            .work_per_slice = work_per_slice},
      silicon_(reference::CreateBackend()),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

absl::Status DiscreteBackend::Supports(const Graph& graph, const Node& node) const {
  return silicon_->Supports(graph, node);
}

absl::Status DiscreteBackend::SupportsUnresolved(const Graph& graph, const Node& node) const {
  return silicon_->SupportsUnresolved(graph, node);
}

absl::StatusOr<std::unique_ptr<Compilation>> DiscreteBackend::Compile(const Graph& graph) {
  ++counters.graphs;
  counters.nodes += static_cast<int>(graph.nodes.size());
  return std::make_unique<DeviceCompilation>(graph, *silicon_, counters.weight_uploads);
}

absl::StatusOr<std::unique_ptr<Buffer>> DiscreteBackend::Allocate(int64_t size) {
  ++counters.allocations;
  NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<HostBuffer> cells, HostBuffer::Allocate(size));
  std::fill_n(cells->data(), size, std::byte{0xa5});  // Nothing may count on zeros.
  return std::make_unique<DeviceBuffer>(*this, std::move(cells));
}

absl::StatusOr<std::unique_ptr<Buffer>> DiscreteBackend::Import(const Memory& /*pool*/) {
  return std::unique_ptr<Buffer>();
}

void DiscreteBackend::Submit(const Submission& submission, Fence& done) {
  ++counters.submissions;
  const auto run = [this, submission] {
    std::vector<Binding> bindings(submission.bindings.begin(), submission.bindings.end());
    for (auto& [buffer, offset] : bindings) {
      if (buffer != nullptr) buffer = dynamic_cast<DeviceBuffer&>(*buffer).cells();
    }
    Fence computed;
    silicon_->Submit({submission.commands,
                      submission.first_command,
                      submission.command_count,
                      bindings,
                      {},
                      submission.repeat},
                     computed);
    return computed.Wait();
  };
  Enqueue(run, done);
}

void DiscreteBackend::Enqueue(std::function<absl::Status()> job, Fence& done) {
  const std::scoped_lock lock(mutex_);
  jobs_.emplace_back([job = std::move(job), &done] { done.Signal(job()); });
  wake_.notify_one();
}

void DiscreteBackend::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return !jobs_.empty(); })) {
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    lock.lock();
  }
}

}  // namespace nnhal
