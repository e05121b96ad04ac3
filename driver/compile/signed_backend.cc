#include "driver/compile/signed_backend.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "driver/passes/signed_graph.h"
#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::driver {
namespace {

struct Flip {
  Address from;
  Address to;
  int64_t size = 0;

  absl::Status Run(std::span<const Binding> bindings) const {
    std::array<std::byte, 64 << 10> room;  // So that a run allocates nothing.
    const Binding& source = bindings[from.slot];
    const Binding& target = bindings[to.slot];
    for (int64_t done = 0; done < size; done += std::ssize(room)) {
      const std::span part = std::span(room).first(std::min(size - done, std::ssize(room)));
      NNHAL_RETURN_IF_ERROR(source.buffer->Read(source.offset + from.offset + done, part));
      FlipSigns(part);
      NNHAL_RETURN_IF_ERROR(target.buffer->Write(target.offset + to.offset + done, part));
    }
    return absl::OkStatus();
  }
};

// Its commands are the flips of the inputs, the backend's own, and the flips of the outputs.
struct SignedCommandBuffer final : CommandBuffer {
  std::vector<Flip> before;
  std::unique_ptr<CommandBuffer> inner;
  int32_t inner_count = 0;
  std::vector<Flip> after;
};

class SignedCompilation final : public Compilation {
 public:
  SignedCompilation(const Graph& graph, std::unique_ptr<const Graph> signed_graph,
                    std::unique_ptr<Compilation> inner)
      : graph_(graph),
        signed_graph_(std::move(signed_graph)),
        inner_(std::move(inner)),
        first_inner_node_(static_cast<int32_t>(std::ranges::find_if_not(graph.nodes, IsSignFlip) -
                                               graph.nodes.begin())),
        end_of_inner_nodes_(first_inner_node_ + static_cast<int32_t>(signed_graph_->nodes.size())) {
  }

  // The backend is asked no sooner than this, because Restore must come first.
  std::span<const CommandInfo> commands() const override {
    if (!commands_.empty()) return commands_;
    DescribeFlips(0, first_inner_node_, "uint8 to int8");
    for (CommandInfo command : inner_->commands()) {
      for (int32_t& node : command.nodes) node += first_inner_node_;
      // The rewrite may have added constants, which the driver's graph does not have.
      std::erase_if(command.reads, [&](TensorId id) { return id >= std::ssize(graph_.tensors); });
      commands_.push_back(std::move(command));
    }
    DescribeFlips(end_of_inner_nodes_, node_count(), "int8 to uint8");
    return commands_;
  }

  std::vector<std::byte> Save() const override { return inner_->Save(); }
  void Restore(std::span<const std::byte> saved) override { inner_->Restore(saved); }

  absl::StatusOr<std::unique_ptr<CommandBuffer>> Record(const MemoryPlan& plan,
                                                        WeightCache& weights) override {
    auto recorded = std::make_unique<SignedCommandBuffer>();
    recorded->before = RecordFlips(0, first_inner_node_, plan);
    recorded->after = RecordFlips(end_of_inner_nodes_, node_count(), plan);
    recorded->inner_count = static_cast<int32_t>(inner_->commands().size());
    const auto scratch = plan.scratch.begin() + first_inner_node_;
    MemoryPlan inner_plan = {
        plan.tensors, {scratch, scratch + recorded->inner_count}, plan.arena_bytes};
    inner_plan.tensors.resize(signed_graph_->tensors.size());
    NNHAL_ASSIGN_OR_RETURN(recorded->inner, inner_->Record(inner_plan, weights));
    return recorded;
  }

 private:
  int32_t node_count() const { return static_cast<int32_t>(graph_.nodes.size()); }

  void DescribeFlips(int32_t first, int32_t end, const char* name) const {
    for (int32_t i = first; i < end; ++i) {
      commands_.push_back({name, {i}, graph_.nodes[i].inputs, graph_.nodes[i].outputs});
    }
  }

  std::vector<Flip> RecordFlips(int32_t first, int32_t end, const MemoryPlan& plan) const {
    std::vector<Flip> flips;
    for (const Node& node : std::span(graph_.nodes).subspan(first, end - first)) {
      flips.push_back({plan.tensors[node.inputs[0]], plan.tensors[node.outputs[0]],
                       graph_.tensors[node.inputs[0]].byte_size()});
    }
    return flips;
  }

  const Graph& graph_;
  const std::unique_ptr<const Graph> signed_graph_;
  const std::unique_ptr<Compilation> inner_;
  const int32_t first_inner_node_;
  const int32_t end_of_inner_nodes_;
  mutable std::vector<CommandInfo> commands_;
};

BackendInfo WithUint8Figures(BackendInfo info) {
  info.optimizations.compile_loops = false;
  std::vector<OperandPerformance>& figures = info.capabilities.operands;
  constexpr OperandType kUint8 = OperandType::kTensorQuant8Asymm;
  const Performance of_int8 = info.capabilities.For(OperandType::kTensorQuant8AsymmSigned);
  std::erase_if(figures, [](const OperandPerformance& entry) { return entry.type == kUint8; });
  figures.insert(std::ranges::lower_bound(figures, kUint8, {}, &OperandPerformance::type),
                 {kUint8, of_int8});
  return info;
}

class SignedBackend final : public Backend {
 public:
  explicit SignedBackend(std::shared_ptr<Backend> inner)
      : inner_(std::move(inner)), info_(WithUint8Figures(inner_->info())) {}

  const BackendInfo& info() const override { return info_; }

  absl::Status Supports(const Graph& graph, const Node& node) const override {
    // A support query is charged to no quota, and many constants can share a pool's bytes.
    int64_t bytes = 0;
    for (const Tensor& tensor : graph.tensors) {
      if (IsUint8(tensor) && tensor.constant != nullptr) bytes += tensor.byte_size();
    }
    if (bytes > kMaxFoldedBytes) {
      return Unsupported("its uint8 constants have ", SizeText(bytes), ", and at most ",
                         SizeText(kMaxFoldedBytes), " are turned into int8");
    }
    Graph alone = graph;
    alone.nodes = {node};
    NNHAL_ASSIGN_OR_RETURN(const Graph rewritten, SignedGraph(std::move(alone)));
    return inner_->Supports(rewritten, rewritten.nodes[0]);
  }

  absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const override {
    Graph alone = graph;
    alone.nodes = {node};
    NNHAL_ASSIGN_OR_RETURN(const Graph rewritten, SignedGraph(std::move(alone)));
    return inner_->SupportsUnresolved(rewritten, rewritten.nodes[0]);
  }

  absl::StatusOr<ExtensionResolution> ResolveExtension(
      OperationType type, std::span<const Tensor* const> inputs,
      std::span<const OperandInfo> outputs) const override {
    const auto is_uint8 = [](const Tensor* input) { return input != nullptr && IsUint8(*input); };
    if (std::ranges::any_of(inputs, is_uint8) ||
        std::ranges::any_of(outputs, IsUint8, TensorType::Of)) {
      return Unsupported("the device has no uint8, and this operation cannot be turned into int8");
    }
    return inner_->ResolveExtension(type, inputs, outputs);
  }

  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override {
    NNHAL_ASSIGN_OR_RETURN(Graph rewritten, SignedGraph(graph));
    auto kept = std::make_unique<const Graph>(std::move(rewritten));
    NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<Compilation> inner, inner_->Compile(*kept));
    return std::make_unique<SignedCompilation>(graph, std::move(kept), std::move(inner));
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

  void Submit(const Submission& submission, Fence& done) override { done.Signal(Run(submission)); }

 private:
  absl::Status Run(const Submission& submission) {
    const auto& recorded = static_cast<const SignedCommandBuffer&>(*submission.commands);
    const auto first_inner = static_cast<int32_t>(recorded.before.size());
    const int32_t end_of_inner = first_inner + recorded.inner_count;
    const int32_t end = submission.first_command + submission.command_count;
    int32_t next = submission.first_command;
    for (; next < std::min(end, first_inner); ++next) {
      NNHAL_RETURN_IF_ERROR(recorded.before[next].Run(submission.bindings));
    }
    if (const int32_t count = std::min(end, end_of_inner) - next; count > 0) {
      Submission part = submission;
      part.commands = recorded.inner.get();
      part.first_command = next - first_inner;
      part.command_count = count;
      part.completion = nullptr;  // The flips after it need its results.
      Fence computed;
      inner_->Submit(part, computed);
      NNHAL_RETURN_IF_ERROR(computed.Wait());
      next += count;
    }
    for (; next < end; ++next) {
      NNHAL_RETURN_IF_ERROR(recorded.after[next - end_of_inner].Run(submission.bindings));
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<Backend> inner_;
  const BackendInfo info_;
};

}  // namespace

std::shared_ptr<Backend> WithUint8(std::shared_ptr<Backend> backend) {
  return std::make_shared<SignedBackend>(std::move(backend));
}

}  // namespace nnhal::driver
