#include "service/workers/proxy/reply_checks.h"

#include <algorithm>
#include <vector>

#include "hal/limits.h"

namespace nnhal::workers {
namespace {

constexpr int kMostQueues = 64;

// Sums of these stay finite.
bool IsAmount(double figure) { return figure >= 0 && figure <= 1e100; }

template <typename Items>
bool IsIndexOf(int64_t index, const Items& items) {
  return index >= 0 && index < std::ssize(items);
}

bool IsSound(const CommandInfo& command, const Graph& graph) {
  const auto is_tensor = [&](TensorId id) { return IsIndexOf(id, graph.tensors); };
  const auto is_within_its_base = [&](const Alias& alias) {
    return is_tensor(alias.view) && is_tensor(alias.base) && alias.offset >= 0 &&
           alias.offset <=
               graph.tensors[alias.base].byte_size() - graph.tensors[alias.view].byte_size();
  };
  return std::ranges::all_of(command.reads, is_tensor) &&
         std::ranges::all_of(command.writes, is_tensor) &&
         std::ranges::all_of(command.aliases, is_within_its_base) &&
         std::ranges::all_of(command.nodes, [&](int32_t i) { return IsIndexOf(i, graph.nodes); }) &&
         (command.updates == kNoTensor ||
          (is_tensor(command.updates) && !command.writes.empty())) &&
         command.scratch_bytes >= 0 && command.scratch_bytes <= 16 * kMaxArenaBytes &&
         command.pieces >= 1 && IsAmount(command.work);
}

}  // namespace

absl::Status CheckInfo(const BackendInfo& info) {
  const auto is_op = [](Op op) { return static_cast<int>(op) < kOpCount; };
  const auto has_sizes = [](const Extension& extension) {
    return std::ranges::all_of(extension.operand_types,
                               [](const auto& type) { return type.byte_size > 0; });
  };
  const bool is_sound =
      !info.name.empty() && info.type >= DeviceType::kOther &&
      info.type <= DeviceType::kAccelerator && IsAmount(info.work_per_slice) &&
      info.work_per_slice > 0 && info.time_per_slice.count() >= 0 && info.queues >= 1 &&
      info.queues <= kMostQueues && info.overhead_bytes >= 0 &&
      info.overhead_bytes <= kMaxPoolBytes &&
      std::ranges::all_of(info.optimizations.compounds, is_op) &&
      std::ranges::is_sorted(info.capabilities.operands, {}, &OperandPerformance::type) &&
      info.extensions.size() < kBuiltInPrefix && std::ranges::all_of(info.extensions, has_sizes);
  return is_sound ? absl::OkStatus() : GeneralFailure("it described an impossible device");
}

absl::Status CheckCommands(std::span<const CommandInfo> commands, const Graph& graph) {
  for (size_t i = 0; i < commands.size(); ++i) {
    if (!IsSound(commands[i], graph)) return GeneralFailure("its command ", i, " is impossible");
  }
  return absl::OkStatus();
}

absl::Status CheckNodeIndexes(std::span<const int32_t> indexes, const Graph& graph) {
  std::vector<bool> is_listed(graph.nodes.size());
  for (const int32_t index : indexes) {
    if (!IsIndexOf(index, graph.nodes) || is_listed[index]) {
      return GeneralFailure("it listed node ", index, " of ", graph.nodes.size(), " wrongly");
    }
    is_listed[index] = true;
  }
  return absl::OkStatus();
}

absl::Status CheckResolution(const ExtensionResolution& resolution, size_t outputs) {
  const auto is_shape = [](const Dimensions& shape) {
    return CheckedByteSize(OperandType::kTensorBool8, shape).ok();
  };
  const bool is_sound = resolution.output_shapes.size() == outputs && IsAmount(resolution.work) &&
                        std::ranges::all_of(resolution.output_shapes, is_shape);
  return is_sound ? absl::OkStatus() : GeneralFailure("it gave an operation impossible shapes");
}

}  // namespace nnhal::workers
