#include "service/workers/host/backend_server.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "service/tenancy/heap.h"
#include "service/workers/host/received_graph.h"
#include "service/workers/host/weight_cache_proxy.h"
#include "service/workers/wire/control.h"
#include "service/workers/wire/conversation.h"

namespace nnhal::workers {
namespace {

using call::Done;
using std::chrono::nanoseconds;

absl::StatusOr<Done> DoneIfOk(const absl::Status& status) {
  if (!status.ok()) return status;
  return Done();
}

struct HostedCompilation {
  ReceivedGraph graph;
  std::unique_ptr<Compilation> compilation;
  std::optional<call::Bytes> saved;
  size_t saved_so_far = 0;
};

// A submission, and all that it points to.
struct Flight {
  call::Submit call;
  std::vector<Binding> bindings;
  Submission submission;
  nanoseconds clocked{0};
  Completion* completion = nullptr;
  Fence done;

  absl::StatusOr<nanoseconds> Finish() {
    if (completion != nullptr) completion->Finish();
    NNHAL_RETURN_IF_ERROR(done.Wait());
    return clocked;
  }
};

class BackendServer {
 public:
  BackendServer(Conversation& daemon, std::span<const std::shared_ptr<Backend>> backends,
                ObjectTable& objects)
      : daemon_(daemon), backends_(backends), objects_(objects) {}

  absl::StatusOr<Done> Answer(call::Supports& call) {
    NNHAL_ASSIGN_OR_RETURN(const ReceivedGraph received, GraphOf(call));
    const Graph& graph = received.get();
    const Backend& backend = *backends_[call.device];
    return DoneIfOk(call.is_resolved ? backend.Supports(graph, graph.nodes[0])
                                     : backend.SupportsUnresolved(graph, graph.nodes[0]));
  }

  absl::StatusOr<ExtensionResolution> Answer(call::ResolveExtension& call) {
    NNHAL_ASSIGN_OR_RETURN(const ReceivedGraph graph, GraphOf(call));
    std::vector<const Tensor*> inputs;
    for (const TensorId id : graph.get().inputs) {
      inputs.push_back(id != kNoTensor ? &graph.get().tensors[id] : nullptr);
    }
    return backends_[call.device]->ResolveExtension(call.type, inputs, call.outputs);
  }

  absl::StatusOr<std::vector<int32_t>> Answer(call::PackAhead& call) {
    NNHAL_ASSIGN_OR_RETURN(ReceivedGraph graph, GraphOf(call));
    WeightCacheProxy weights(daemon_, graph, objects_);
    return backends_[call.device]->PackAhead(graph.get(), weights);
  }

  absl::StatusOr<Done> Answer(call::Compile& call) {
    const auto hosted = std::make_shared<HostedCompilation>();
    NNHAL_ASSIGN_OR_RETURN(hosted->graph, GraphOf(call));
    NNHAL_ASSIGN_OR_RETURN(hosted->compilation,
                           backends_[call.device]->Compile(hosted->graph.get()));
    return Keep(call.result, hosted);
  }

  absl::StatusOr<std::vector<CommandInfo>> Answer(call::ListCommands& call) {
    Compilation& compilation = *objects_.Get<HostedCompilation>(call.compilation)->compilation;
    if (!call.restored.empty()) compilation.Restore(call.restored);
    return std::vector(compilation.commands().begin(), compilation.commands().end());
  }

  absl::StatusOr<std::vector<Handle>> Answer(call::Record& call) {
    HostedCompilation& hosted = *objects_.Get<HostedCompilation>(call.compilation);
    WeightCacheProxy weights(daemon_, hosted.graph, objects_);
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<CommandBuffer> commands,
                           hosted.compilation->Record(call.plan, weights));
    objects_.Add(call.result, std::move(commands));
    return weights.TakeDropped();
  }

  absl::StatusOr<call::Bytes> Answer(call::Save& call) {
    constexpr size_t kPartBytes = 1 << 20;
    HostedCompilation& hosted = *objects_.Get<HostedCompilation>(call.compilation);
    if (!hosted.saved) hosted.saved = hosted.compilation->Save();
    const std::span rest = std::span(*hosted.saved).subspan(hosted.saved_so_far);
    const std::span part = rest.first(std::min(rest.size(), kPartBytes));
    hosted.saved_so_far += part.size();
    return call::Bytes(part.begin(), part.end());
  }

  absl::StatusOr<int64_t> Answer(call::Allocate& call) {
    Backend& backend = *backends_[call.device];
    NNHAL_ASSIGN_OR_RETURN(
        const std::shared_ptr<Buffer> buffer,
        call.is_staged ? backend.AllocateStaged(call.size) : backend.Allocate(call.size));
    objects_.Add(call.result, buffer);
    return buffer->footprint();
  }

  absl::StatusOr<Done> Answer(call::MapPool& call) {
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> pool,
                           Memory::MapShared(daemon_.lane().TakeEnclosed(), call.file_offset,
                                             call.size, call.protection));
    return Keep(call.result, std::move(pool));
  }

  absl::StatusOr<bool> Answer(call::Import& call) {
    auto pool = objects_.Get<Memory>(call.pool);
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> buffer, backends_[call.device]->Import(*pool));
    if (buffer == nullptr) return false;
    objects_.Add(call.result, Bundle(std::move(buffer), std::move(pool)));
    return true;
  }

  absl::StatusOr<int64_t> Answer(call::DeviceMemoryBytes& call) {
    return backends_[call.device]->DeviceMemoryBytes();
  }

  absl::StatusOr<Done> Answer(call::Write& call) {
    return DoneIfOk(BufferOf(call.to.object).Write(call.to.offset, call.bytes));
  }

  absl::StatusOr<call::Bytes> Answer(call::Read& call) {
    call::Bytes bytes(call.size);
    NNHAL_RETURN_IF_ERROR(BufferOf(call.from.object).Read(call.from.offset, bytes));
    return bytes;
  }

  absl::StatusOr<Done> Answer(call::Transfer& call) {
    Buffer& buffer = BufferOf(call.buffer.object);
    const std::span<std::byte> bytes(
        objects_.Get<Memory>(call.pool.object)->data() + call.pool.offset, call.size);
    return DoneIfOk(call.writes_buffer ? buffer.Write(call.buffer.offset, bytes)
                                       : buffer.Read(call.buffer.offset, bytes));
  }

  absl::StatusOr<Done> Answer(call::Copy& call) {
    return DoneIfOk(
        BufferOf(call.to).Copy(BufferOf(call.from.object), call.from.offset, call.size));
  }

  absl::StatusOr<Done> Answer(call::Clear& call) { return DoneIfOk(BufferOf(call.buffer).Clear()); }

  absl::StatusOr<call::Submit::Reply> Answer(call::Submit& moved) {
    const auto flight = std::make_shared<Flight>();
    const call::Submit& call = flight->call = std::move(moved);
    flight->bindings.reserve(call.bindings.size());
    for (const auto& [buffer, offset] : call.bindings) {
      flight->bindings.push_back({buffer != Handle::kNone ? &BufferOf(buffer) : nullptr, offset});
    }
    const bool may_return_early = call.result != Handle::kNone;
    flight->submission = {.commands = objects_.Get<CommandBuffer>(call.commands).get(),
                          .first_command = call.first_command,
                          .command_count = call.command_count,
                          .bindings = flight->bindings,
                          .hints = call.hints,
                          .repeat = {call.passes, call.strides},
                          .time_on_device = call.is_clocked ? &flight->clocked : nullptr,
                          .queue = call.queue,
                          .completion = may_return_early ? &flight->completion : nullptr,
                          .pieces = call.pieces};
    if (may_return_early) objects_.Add(call.result, flight);
    backends_[call.device]->Submit(flight->submission, flight->done);
    if (may_return_early && (flight->completion != nullptr || !flight->done.Poll())) {
      return call::Submit::Reply();
    }
    objects_.Remove(call.result);
    NNHAL_ASSIGN_OR_RETURN(const nanoseconds clocked, flight->Finish());
    return call::Submit::Reply(clocked);
  }

  absl::StatusOr<nanoseconds> Answer(call::Finish& call) {
    const auto flight = objects_.Get<Flight>(call.submission);
    objects_.Remove(call.submission);
    return flight->Finish();
  }

  absl::StatusOr<Done> Answer(call::Release& call) {
    for (const Handle handle : call.objects) objects_.Remove(handle);
    service::TrimHeapSoon();
    return Done();
  }

  // Only a new process is sure to get a lost device back. The daemon fails the calls in progress.
  void ExitIfDeviceIsLost() const {
    if (std::ranges::any_of(backends_, &Backend::WasLost)) std::_Exit(kDeviceLostStatus);
  }

 private:
  template <typename Call>
  absl::StatusOr<ReceivedGraph> GraphOf(const Call& call) {
    return ReceivedGraph::Create(call.graph, backends_[call.device]->info(), daemon_);
  }

  Buffer& BufferOf(Handle handle) const { return *objects_.Get<Buffer>(handle); }

  Done Keep(Handle handle, std::shared_ptr<const void> object) {
    objects_.Add(handle, std::move(object));
    return {};
  }

  Conversation& daemon_;
  const std::span<const std::shared_ptr<Backend>> backends_;
  ObjectTable& objects_;
};

struct WatchedServer {
  template <typename Call>
    requires requires(BackendServer& inner, Call& call) { inner.Answer(call); }
  auto Answer(Call& call) {
    auto reply = server.Answer(call);
    if (!reply.ok()) server.ExitIfDeviceIsLost();
    return reply;
  }

  BackendServer server;
};

}  // namespace

void ServeLane(Lane& lane, std::span<const std::shared_ptr<Backend>> backends,
               ObjectTable& objects) {
  // The next call is polled for only if the last came soon.
  constexpr std::chrono::microseconds kSoon{300};
  Conversation daemon(lane);
  WatchedServer server = {{daemon, backends, objects}};
  for (absl::StatusOr<nanoseconds> waited = nanoseconds(0); waited.ok();) {
    waited = daemon.Serve(server, *waited < kSoon ? nanoseconds(0) : nanoseconds::max());
  }
}

}  // namespace nnhal::workers
