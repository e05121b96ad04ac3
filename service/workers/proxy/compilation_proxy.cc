#include "service/workers/proxy/compilation_proxy.h"

#include <optional>

#include "service/workers/proxy/graph_server.h"
#include "service/workers/proxy/reply_checks.h"

namespace nnhal::workers {
namespace {

class CompilationProxy final : public Compilation {
 public:
  CompilationProxy(const std::shared_ptr<Worker>& worker, const LentPools& pools,
                   const Graph& graph)
      : graph_(graph), server_(worker, pools, graph), object_(worker) {}

  absl::Status Begin(int32_t device) {
    NNHAL_ASSIGN_OR_RETURN(EncodedGraph graph, server_.Encode());
    return server_.Ask(call::Compile{device, std::move(graph), object_.handle()}).status();
  }

  void Restore(std::span<const std::byte> saved) override {
    restored_.assign(saved.begin(), saved.end());
  }

  // Record reports a failure.
  std::span<const CommandInfo> commands() const override {
    if (!commands_) commands_ = ListCommands();
    return commands_->ok() ? std::span(**commands_) : std::span<CommandInfo>();
  }

  absl::StatusOr<std::unique_ptr<CommandBuffer>> Record(const MemoryPlan& plan,
                                                        WeightCache& weights) override {
    commands();
    NNHAL_RETURN_IF_ERROR(commands_->status());
    memory_ = weights.memory();
    auto recorded = std::make_unique<CommandBufferProxy>(object_.worker());
    NNHAL_ASSIGN_OR_RETURN(
        const std::vector<Handle> dropped,
        server_.Ask(call::Record{object_.handle(), plan, recorded->object.handle()}, &weights));
    recorded->weights = server_.TakeHeld(dropped);
    return recorded;
  }

  // It takes no more than the model's owner has room for.
  std::vector<std::byte> Save() const override {
    std::vector<std::byte> saved;
    Charge room;
    while (true) {
      const absl::StatusOr<call::Bytes> part = worker().Ask(call::Save{object_.handle()});
      if (!part.ok()) return {};
      if (part->empty()) return saved;
      room = Charge();
      absl::StatusOr<Charge> more = memory_.Take(std::ssize(saved) + std::ssize(*part));
      if (!more.ok()) return {};
      room = *std::move(more);
      saved.insert(saved.end(), part->begin(), part->end());
      Checkpoint(kStepsBetweenPolls);
    }
  }

 private:
  absl::StatusOr<std::vector<CommandInfo>> ListCommands() const {
    NNHAL_ASSIGN_OR_RETURN(std::vector<CommandInfo> commands,
                           worker().Ask(call::ListCommands{object_.handle(), restored_}));
    if (const absl::Status sound = CheckCommands(commands, graph_); !sound.ok()) {
      return worker().Kill(sound);
    }
    return commands;
  }

  Worker& worker() const { return *object_.worker(); }

  const Graph& graph_;
  GraphServer server_;
  const RemoteObject object_;
  call::Bytes restored_;
  Quota memory_;
  mutable std::optional<absl::StatusOr<std::vector<CommandInfo>>> commands_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Compilation>> CompileInWorker(const std::shared_ptr<Worker>& worker,
                                                             int32_t device, const LentPools& pools,
                                                             const Graph& graph) {
  auto compilation = std::make_unique<CompilationProxy>(worker, pools, graph);
  NNHAL_RETURN_IF_ERROR(compilation->Begin(device));
  return compilation;
}

}  // namespace nnhal::workers
