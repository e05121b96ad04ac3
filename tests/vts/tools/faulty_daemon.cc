// A daemon for testing the conformance suite. Each device is the reference with one fault.
//
//   faulty_daemon unix:PATH
#include <algorithm>
#include <iostream>
#include <utility>

#include "driver/driver.h"
#include "hal/graph/host_backend.h"
#include "hal/model/elements.h"
#include "service/daemon.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::vts {
namespace {

enum class Fault : uint8_t {
  kNone,
  kRoundsToHalf,
  kWritesPastOutputs,
  kCannotPrepare,
  kDeclinesEverything,
  kDeclinesSigned,
};

// Runs a command of the reference, and then damages the graph's outputs that it wrote.
class FaultyCommand final : public HostCommand {
 public:
  struct Output {
    TensorType info;
    Address address;
  };

  FaultyCommand(Fault fault, std::unique_ptr<const HostCommand> sound, std::vector<Output> outputs)
      : fault_(fault), sound_(std::move(sound)), outputs_(std::move(outputs)) {}

  absl::Status Run(std::span<const Binding> bindings) const override {
    NNHAL_RETURN_IF_ERROR(sound_->Run(bindings));
    for (const auto& [info, address] : outputs_) {
      std::byte* data = HostPointer(bindings, address);
      if (data == nullptr) continue;
      if (fault_ == Fault::kRoundsToHalf && info.element == ElementType::kFloat32) {
        for (int64_t i = 0; i < info.element_count(); ++i) {
          StoreAs(data, i, static_cast<float>(HalfToDouble(DoubleToHalf(LoadAs<float>(data, i)))));
        }
      }
      // Only within the pool, so that the daemon lives to be judged.
      const Binding& binding = bindings[address.slot];
      if (fault_ == Fault::kWritesPastOutputs &&
          binding.offset + address.offset + info.byte_size() < binding.buffer->size()) {
        data[info.byte_size()] = std::byte{0};
      }
    }
    return absl::OkStatus();
  }

 private:
  Fault fault_;
  std::unique_ptr<const HostCommand> sound_;
  std::vector<Output> outputs_;
};

class FaultyCompilation final : public Compilation {
 public:
  FaultyCompilation(Fault fault, const Graph& graph, std::unique_ptr<Compilation> sound)
      : fault_(fault), graph_(graph), sound_(std::move(sound)) {}

  std::span<const CommandInfo> commands() const override { return sound_->commands(); }

  absl::StatusOr<std::unique_ptr<CommandBuffer>> Record(const MemoryPlan& plan,
                                                        WeightCache& weights) override {
    NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<CommandBuffer> recorded, sound_->Record(plan, weights));
    auto& list = static_cast<HostCommandBuffer&>(*recorded).commands;
    for (size_t i = 0; i < list.size(); ++i) {
      std::vector<FaultyCommand::Output> outputs;
      for (const TensorId tensor : commands()[i].writes) {
        if (std::ranges::count(graph_.outputs, tensor) == 0) continue;
        outputs.push_back({graph_.tensors[tensor], plan.tensors[tensor]});
      }
      list[i] = std::make_unique<FaultyCommand>(fault_, std::move(list[i]), std::move(outputs));
    }
    return recorded;
  }

 private:
  Fault fault_;
  const Graph& graph_;
  std::unique_ptr<Compilation> sound_;
};

class FaultyBackend final : public HostBackend {
 public:
  FaultyBackend(const char* name, Fault fault) : fault_(fault) { info_.name = name; }

  const BackendInfo& info() const override { return info_; }

  absl::Status Supports(const Graph& graph, const Node& node) const override {
    NNHAL_RETURN_IF_ERROR(Accepts(graph.tensors[node.outputs[0]]));
    return sound_->Supports(graph, node);
  }

  absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const override {
    NNHAL_RETURN_IF_ERROR(Accepts(graph.tensors[node.outputs[0]]));
    return sound_->SupportsUnresolved(graph, node);
  }

  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override {
    if (fault_ == Fault::kCannotPrepare) return Unsupported("the compiler gave up");
    NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<Compilation> sound, sound_->Compile(graph));
    return std::make_unique<FaultyCompilation>(fault_, graph, std::move(sound));
  }

 private:
  absl::Status Accepts(const TensorType& type) const {
    if (fault_ == Fault::kDeclinesEverything ||
        (fault_ == Fault::kDeclinesSigned && type.IsQuantizedAs(ElementType::kInt8))) {
      return Unsupported("no unit for ", type);
    }
    return absl::OkStatus();
  }

  Fault fault_;
  std::shared_ptr<Backend> sound_ = reference::CreateBackend();
  BackendInfo info_ = sound_->info();
};

std::vector<std::shared_ptr<Device>> FaultyDevices() {
  std::vector<std::shared_ptr<Device>> devices;
  for (const auto& [name, fault] : {std::pair("sound", Fault::kNone),
                                    {"rounds-to-half", Fault::kRoundsToHalf},
                                    {"writes-past-outputs", Fault::kWritesPastOutputs},
                                    {"cannot-prepare", Fault::kCannotPrepare},
                                    {"declines-everything", Fault::kDeclinesEverything},
                                    {"declines-signed", Fault::kDeclinesSigned}}) {
    devices.push_back(driver::CreateDevice(std::make_shared<FaultyBackend>(name, fault),
                                           reference::CreateBackend()));
  }
  return devices;
}

}  // namespace
}  // namespace nnhal::vts

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: faulty_daemon unix:PATH\n";
    return 2;
  }
  return nnhal::service::RunDaemon({.listen = {argv[1]}}, nnhal::vts::FaultyDevices());
}
