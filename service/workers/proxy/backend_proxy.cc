#include "service/workers/proxy/backend_proxy.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "hal/base/checkpoint.h"
#include "service/workers/proxy/buffer_proxy.h"
#include "service/workers/proxy/compilation_proxy.h"
#include "service/workers/proxy/graph_server.h"
#include "service/workers/proxy/reply_checks.h"

namespace nnhal::workers {
namespace {

using std::chrono::nanoseconds;

// `node`, with nothing but its own tensors.
Graph Alone(const Graph& graph, const Node& node) {
  Graph alone = {.nodes = {node},
                 .relax_float32_to_float16 = graph.relax_float32_to_float16,
                 .hints = graph.hints};
  std::unordered_map<TensorId, TensorId> new_ids;
  for (std::vector<TensorId>* ids : {&alone.nodes[0].inputs, &alone.nodes[0].outputs}) {
    for (TensorId& id : *ids) {
      if (id == kNoTensor) continue;
      const auto [entry, is_new] = new_ids.emplace(id, alone.tensors.size());
      if (is_new) alone.tensors.push_back(graph.tensors[id]);
      id = entry->second;
      const bool is_read = ids == &alone.nodes[0].inputs;
      if (is_new && is_read && alone.tensors[id].constant == nullptr) alone.inputs.push_back(id);
    }
  }
  alone.outputs = alone.nodes[0].outputs;
  return alone;
}

// The scheduler and the slicer go by a device's clock, so it may not say more than ours does.
void SignalEnd(const absl::StatusOr<nanoseconds>& clocked, BootClock::time_point start,
               nanoseconds* time_on_device, Fence& done) {
  if (clocked.ok() && clocked->count() > 0 && time_on_device != nullptr) {
    *time_on_device = std::min<nanoseconds>(*clocked, BootClock::now() - start);
  }
  done.Signal(clocked.status());
}

// A submission that the worker has left in its queue. It frees itself.
class QueuedSubmission final : public Completion {
 public:
  QueuedSubmission(Worker& worker, const Submission& submission, Fence& done)
      : worker_(worker), time_on_device_(submission.time_on_device), done_(done) {}

  Handle handle() const { return handle_; }

  void Finish() override {
    const std::unique_ptr<QueuedSubmission> self(this);
    bool has_asked = false;
    absl::StatusOr<nanoseconds> clocked = worker_.Converse(
        call::All::IndexOf<call::Finish>(), [&](Conversation& talk, auto expected) {
          has_asked = true;
          Conversation::NoServer none;
          return talk.Ask(call::Finish{handle_}, none, expected);
        });
    // There is no other way to be sure that the device has stopped writing.
    if (!has_asked) clocked = worker_.Kill(clocked.status());
    SignalEnd(clocked, start_, time_on_device_, done_);
  }

 private:
  Worker& worker_;
  const Handle handle_{UniqueId()};
  const BootClock::time_point start_ = BootClock::now();
  nanoseconds* const time_on_device_;
  Fence& done_;
};

class BackendProxy final : public Backend {
 public:
  BackendProxy(std::shared_ptr<Worker> worker, int32_t device, BackendInfo info,
               std::shared_ptr<LentPools> pools)
      : worker_(std::move(worker)),
        device_(device),
        info_(std::move(info)),
        pools_(std::move(pools)) {}

  const BackendInfo& info() const override { return info_; }

  absl::Status Supports(const Graph& graph, const Node& node) const override {
    return Query(Alone(graph, node), call::Supports{.is_resolved = true}).status();
  }

  absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const override {
    return Query(Alone(graph, node), call::Supports{.is_resolved = false}).status();
  }

  absl::StatusOr<ExtensionResolution> ResolveExtension(
      OperationType type, std::span<const Tensor* const> inputs,
      std::span<const OperandInfo> outputs) const override {
    Graph graph;
    for (const Tensor* input : inputs) {
      graph.inputs.push_back(input != nullptr ? std::ssize(graph.tensors) : kNoTensor);
      if (input != nullptr) graph.tensors.push_back(*input);
    }
    NNHAL_ASSIGN_OR_RETURN(
        ExtensionResolution resolution,
        Query(graph,
              call::ResolveExtension{.type = type, .outputs = {outputs.begin(), outputs.end()}}));
    if (const absl::Status sound = CheckResolution(resolution, outputs.size()); !sound.ok()) {
      throw Abandoned{worker_->Kill(sound)};
    }
    return resolution;
  }

  absl::StatusOr<std::vector<int32_t>> PackAhead(const Graph& graph,
                                                 WeightCache& weights) override {
    worker_->FinishReleasing();
    GraphServer server(worker_, *pools_, graph);
    NNHAL_ASSIGN_OR_RETURN(EncodedGraph encoded, server.Encode());
    NNHAL_ASSIGN_OR_RETURN(std::vector<int32_t> packed,
                           server.Ask(call::PackAhead{device_, std::move(encoded)}, &weights));
    if (const absl::Status sound = CheckNodeIndexes(packed, graph); !sound.ok()) {
      return worker_->Kill(sound);
    }
    return packed;
  }

  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override {
    worker_->FinishReleasing();
    return CompileInWorker(worker_, device_, *pools_, graph);
  }

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t size) override {
    return AllocateInWorker(size, /*is_staged=*/false);
  }

  absl::StatusOr<std::unique_ptr<Buffer>> AllocateStaged(int64_t size) override {
    return AllocateInWorker(size, /*is_staged=*/true);
  }

  absl::StatusOr<std::unique_ptr<Buffer>> Import(const Memory& pool) override {
    if (pool.fd() < 0) return std::unique_ptr<Buffer>();
    NNHAL_ASSIGN_OR_RETURN(const RemoteObject mapping, MapPool(worker_, pool));
    RemoteObject buffer(worker_);
    NNHAL_ASSIGN_OR_RETURN(const bool is_imported,
                           worker_->Ask(call::Import{device_, mapping.handle(), buffer.handle()}));
    if (!is_imported) return std::unique_ptr<Buffer>();
    return std::make_unique<BufferProxy>(std::move(buffer), *pools_, pool.size(), pool.size());
  }

  int64_t DeviceMemoryBytes() const override {
    constexpr int64_t kMost = int64_t{1} << 48;
    return std::clamp<int64_t>(worker_->Ask(call::DeviceMemoryBytes{device_}).value_or(0), 0,
                               kMost);
  }

  bool WasLost() const override { return worker_->is_ending(); }

  void Submit(const Submission& submission, Fence& done) override {
    call::Submit call = CallFor(submission);
    std::unique_ptr<QueuedSubmission> queued;
    if (submission.completion != nullptr) {
      queued = std::make_unique<QueuedSubmission>(*worker_, submission, done);
      call.result = queued->handle();
    }
    const BootClock::time_point start = BootClock::now();
    const absl::StatusOr<call::Submit::Reply> reply = worker_->Ask(call);
    if (!reply.ok()) {
      done.Signal(reply.status());
    } else if (reply->has_value()) {
      SignalEnd(**reply, start, submission.time_on_device, done);
    } else if (queued != nullptr) {
      *submission.completion = queued.release();
    } else {
      done.Signal(worker_->Kill(GeneralFailure("it did not finish a submission")));
    }
  }

 private:
  template <typename Call>
  absl::StatusOr<typename Call::Reply> Query(const Graph& graph, Call call) const {
    GraphServer server(worker_, *pools_, graph);
    call.device = device_;
    NNHAL_ASSIGN_OR_RETURN(call.graph, server.Encode());
    absl::StatusOr<typename Call::Reply> reply = server.Ask(call);
    const absl::Status& status = reply.status();
    const bool is_no_verdict = worker_->is_ending() || absl::IsCancelled(status) ||
                               absl::IsDeadlineExceeded(status) ||
                               ErrorStatusOf(status) == ErrorStatus::kResourceExhaustedTransient;
    if (!status.ok() && is_no_verdict) throw Abandoned{status};
    return reply;
  }

  absl::StatusOr<std::unique_ptr<Buffer>> AllocateInWorker(int64_t size, bool is_staged) {
    constexpr int64_t kMostPadding = 64 << 20;
    worker_->FinishReleasing();
    RemoteObject buffer(worker_);
    NNHAL_ASSIGN_OR_RETURN(const int64_t footprint,
                           worker_->Ask(call::Allocate{device_, size, is_staged, buffer.handle()}));
    return std::make_unique<BufferProxy>(std::move(buffer), *pools_, size,
                                         std::clamp(footprint, size, 4 * size + kMostPadding));
  }

  call::Submit CallFor(const Submission& submission) const {
    const std::span<const Stride> strides = submission.repeat.strides;
    call::Submit call = {
        .device = device_,
        .commands = static_cast<const CommandBufferProxy*>(submission.commands)->object.handle(),
        .first_command = submission.first_command,
        .command_count = submission.command_count,
        .pieces = submission.pieces,
        .hints = {submission.hints.begin(), submission.hints.end()},
        .passes = submission.repeat.passes,
        .strides = {strides.begin(), strides.end()},
        .queue = submission.queue,
        .is_clocked = submission.time_on_device != nullptr};
    call.bindings.reserve(submission.bindings.size());
    for (const auto& [buffer, offset] : submission.bindings) {
      call.bindings.push_back({BufferProxy::HandleOf(buffer), offset});
    }
    return call;
  }

  const std::shared_ptr<Worker> worker_;
  const int32_t device_;
  const BackendInfo info_;
  const std::shared_ptr<LentPools> pools_;
};

}  // namespace

std::shared_ptr<Backend> CreateBackendProxy(std::shared_ptr<Worker> worker, int32_t device,
                                            BackendInfo info, std::shared_ptr<LentPools> pools) {
  return std::make_shared<BackendProxy>(std::move(worker), device, std::move(info),
                                        std::move(pools));
}

}  // namespace nnhal::workers
