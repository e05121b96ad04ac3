#include "tests/driver/extended_backend.h"

#include <algorithm>

namespace nnhal {
namespace {

// The driver numbers this backend's only extension 1.
constexpr int32_t Own(uint16_t id) { return ExtensionCode(1, id); }

const std::vector<std::byte> kSaved = {std::byte{42}};

thread_local int brightness_of_the_run = 0;

int BrightnessIn(std::span<const Hint> hints) {
  const auto hint = std::ranges::find(hints, Own(ExtendedBackend::kBrightness), &Hint::token);
  return hint != hints.end() && hint->value.size() == 1 ? static_cast<int>(hint->value[0]) : 0;
}

struct PixelCommand final : HostCommand {
  absl::Status Run(std::span<const Binding> bindings) const override {
    const std::byte* from = constant != nullptr ? constant.get() : HostPointer(bindings, input);
    std::byte* to = HostPointer(bindings, output);
    for (int64_t i = 0; i < size; ++i) {
      to[i] = swaps ? std::exchange(HostPointer(bindings, scratch)[i], from[i])
                    : static_cast<std::byte>(static_cast<int>(from[i]) + brightness +
                                             brightness_of_the_run);
    }
    return absl::OkStatus();
  }

  bool swaps = false;
  int brightness = 0;
  int64_t size = 0;
  std::shared_ptr<const std::byte> constant;
  Address input, output, scratch;
};

class PixelCompilation final : public Compilation {
 public:
  PixelCompilation(const Graph& graph, std::atomic<int>& restored)
      : graph_(graph), restored_(restored) {
    for (int32_t i = 0; i < std::ssize(graph.nodes); ++i) {
      const Node& node = graph.nodes[i];
      commands_.push_back({.nodes = {i},
                           .reads = node.inputs,
                           .writes = node.outputs,
                           .scratch_bytes = graph.tensors[node.inputs[0]].byte_size()});
    }
  }

  std::span<const CommandInfo> commands() const override { return commands_; }
  std::vector<std::byte> Save() const override { return kSaved; }
  void Restore(std::span<const std::byte> saved) override {
    if (std::ranges::equal(saved, kSaved)) ++restored_;
  }

  absl::StatusOr<std::unique_ptr<CommandBuffer>> Record(const MemoryPlan& plan,
                                                        WeightCache& /*weights*/) override {
    auto recorded = std::make_unique<HostCommandBuffer>();
    for (size_t i = 0; i < commands_.size(); ++i) {
      const Node& node = graph_.nodes[i];
      auto command = std::make_unique<PixelCommand>();
      command->swaps = node.sent->type == OperationType{Own(ExtendedBackend::kSwapWithScratch)};
      command->brightness = BrightnessIn(graph_.hints);
      command->size = commands_[i].scratch_bytes;
      command->constant = graph_.tensors[node.inputs[0]].constant;
      command->input = plan.tensors[node.inputs[0]];
      command->output = plan.tensors[node.outputs[0]];
      command->scratch = plan.scratch[i];
      recorded->commands.push_back(std::move(command));
    }
    return recorded;
  }

 private:
  const Graph& graph_;
  std::atomic<int>& restored_;
  std::vector<CommandInfo> commands_;
};

}  // namespace

absl::Status ExtendedBackend::Supports(const Graph& graph, const Node& node) const {
  return SupportsUnresolved(graph, node);
}

absl::Status ExtendedBackend::SupportsUnresolved(const Graph& /*graph*/, const Node& node) const {
  const OperationType type = node.op == Op::kVendor ? node.sent->type : OperationType::kAdd;
  const bool is_known =
      type == OperationType{Own(kBrighten)} || type == OperationType{Own(kSwapWithScratch)};
  return is_known ? absl::OkStatus() : Unsupported("it is not about pixels");
}

absl::StatusOr<ExtensionResolution> ExtendedBackend::ResolveExtension(
    OperationType /*type*/, std::span<const Tensor* const> inputs,
    std::span<const OperandInfo> outputs) const {
  const OperandType pixels{Own(kPixels)};
  if (inputs.size() != 1 || outputs.size() != 1 || inputs[0] == nullptr ||
      inputs[0]->sent->type != pixels || outputs[0].type != pixels) {
    return InvalidArgument("it takes and gives one tensor of pixels");
  }
  return ExtensionResolution{{inputs[0]->dimensions}, static_cast<double>(inputs[0]->byte_size())};
}

absl::StatusOr<std::unique_ptr<Compilation>> ExtendedBackend::Compile(const Graph& graph) {
  return std::make_unique<PixelCompilation>(graph, restored);
}

void ExtendedBackend::Submit(const Submission& submission, Fence& done) {
  brightness_of_the_run = BrightnessIn(submission.hints);
  HostBackend::Submit(submission, done);
}

}  // namespace nnhal
