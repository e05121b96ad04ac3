#include "driver/analysis/constant_folder.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "driver/compile/program.h"
#include "driver/runtime/buffer_pool.h"
#include "hal/base/status.h"
#include "hal/graph/host_backend.h"

namespace nnhal::driver {

std::optional<std::vector<Tensor>> ConstantFolder::Fold(const Graph& graph,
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
  absl::StatusOr<std::vector<Tensor>> outputs = Materialize(graph, bytes, saved);
  if (!outputs.ok()) return std::nullopt;
  return *std::move(outputs);
}

absl::StatusOr<std::vector<Tensor>> ConstantFolder::Materialize(const Graph& graph, int64_t bytes,
                                                                std::vector<std::byte>* saved) {
  std::vector<Tensor> constants;
  std::vector<std::span<std::byte>> outputs;
  for (const TensorId id : graph.outputs) {
    const OperandInfo& info = graph.tensors[id];
    NNHAL_ASSIGN_OR_RETURN(Charge charge, memory_.Take(info.byte_size()));
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<HostBuffer> buffer,
                           HostBuffer::Allocate(info.byte_size()));
    outputs.emplace_back(buffer->data(), info.byte_size());
    constants.push_back({info, {Bundle(buffer, std::move(charge)), buffer->data()}});
  }
  if (saved != nullptr && std::ssize(*saved) == bytes) {
    const std::byte* next = saved->data();
    for (const std::span<std::byte> output : outputs) {
      std::copy_n(std::exchange(next, next + output.size()), output.size(), output.data());
    }
    return constants;
  }
  NNHAL_RETURN_IF_ERROR(Evaluate(graph, outputs));
  for (size_t i = 0; saved != nullptr && i < outputs.size(); ++i) {
    saved->insert(saved->end(), outputs[i].begin(), outputs[i].end());
  }
  return constants;
}

absl::Status ConstantFolder::Evaluate(const Graph& graph,
                                      std::span<const std::span<std::byte>> outputs) {
  WeightCache weights;
  NNHAL_ASSIGN_OR_RETURN(const Program program, Program::Compile(graph, backend_, weights));
  std::vector<int64_t> sizes = {program.arena_bytes()};
  for (const std::span<std::byte> output : outputs) sizes.push_back(std::ssize(output));

  BufferPool pool(backend_, memory_);
  std::vector<PooledBuffer> buffers;
  std::vector<Binding> bindings;
  for (const int64_t size : sizes) {
    NNHAL_ASSIGN_OR_RETURN(buffers.emplace_back(), pool.Take(size));
    bindings.push_back({buffers.back().get()});
  }
  for (size_t slice = 0; slice < program.slice_count(); ++slice) {
    NNHAL_RETURN_IF_ERROR(program.RunSlice(slice, bindings));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].empty()) NNHAL_RETURN_IF_ERROR(buffers[i + 1].get()->Read(0, outputs[i]));
  }
  return absl::OkStatus();
}

}  // namespace nnhal::driver
