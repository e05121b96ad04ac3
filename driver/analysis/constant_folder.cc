#include "driver/analysis/constant_folder.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "driver/passes/evaluate.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/graph/host_backend.h"

namespace nnhal::driver {
namespace {

std::vector<std::byte> EndToEnd(std::span<const std::span<std::byte>> parts, int64_t bytes) {
  std::vector<std::byte> whole;
  whole.reserve(bytes);
  for (const std::span<std::byte> part : parts) {
    ForEachChunk(std::ssize(part), 1, [&](int64_t first, int64_t end) {
      whole.insert(whole.end(), part.begin() + first, part.begin() + end);
    });
  }
  return whole;
}

}  // namespace

std::optional<ConstantFolder::Values> ConstantFolder::Fold(const Graph& graph,
                                                           std::vector<std::byte>* saved) {
  int64_t bytes = 0;
  double work = 0;
  for (const TensorId id : graph.outputs) bytes += graph.tensors[id].byte_size();
  for (const Node& node : graph.nodes) {
    if (!backend_.Supports(graph, node).ok()) return std::nullopt;
    work += node.work;
  }
  if (bytes > bytes_left_ || work > work_left_) return std::nullopt;
  bytes_left_ -= bytes;
  work_left_ -= work;
  // Anything less is computed as fast as it is read back, and would only copy weights to the cache.
  constexpr double kLeastWorkPerSavedByte = 4;
  if (work < kLeastWorkPerSavedByte * static_cast<double>(bytes)) saved = nullptr;
  absl::StatusOr<Values> outputs = Materialize(graph, bytes, saved);
  if (!outputs.ok()) return std::nullopt;
  return *std::move(outputs);
}

absl::StatusOr<ConstantFolder::Values> ConstantFolder::Materialize(const Graph& graph,
                                                                   int64_t bytes,
                                                                   std::vector<std::byte>* saved) {
  Values constants;
  std::vector<std::span<std::byte>> outputs;
  for (const TensorId id : graph.outputs) {
    const TensorType& info = graph.tensors[id];
    NNHAL_ASSIGN_OR_RETURN(Charge charge, memory_.Take(info.byte_size()));
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<HostBuffer> buffer,
                           HostBuffer::Allocate(std::max<int64_t>(info.byte_size(), 1)));
    outputs.emplace_back(buffer->data(), info.byte_size());
    constants.emplace_back(Bundle(buffer, std::move(charge)), buffer->data());
  }
  if (saved != nullptr && std::ssize(*saved) == bytes) {
    const std::byte* next = saved->data();
    for (const std::span<std::byte> output : outputs) {
      CopyBytes(output.data(), std::exchange(next, next + output.size()), std::ssize(output));
    }
    return constants;
  }
  NNHAL_RETURN_IF_ERROR(Evaluate(graph, backend_, outputs, memory_));
  if (saved == nullptr || constants.empty()) return constants;
  // The copy is charged for as long as the first constant lives, which outlasts the analysis. Work
  // that there is no room to save is just done again.
  if (absl::StatusOr<Charge> copy = memory_.Take(bytes); copy.ok()) {
    *saved = EndToEnd(outputs, bytes);
    constants[0] = Bundle(std::move(constants[0]), *std::move(copy));
  }
  return constants;
}

}  // namespace nnhal::driver
