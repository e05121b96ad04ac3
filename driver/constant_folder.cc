#include "driver/constant_folder.h"

#include <memory>
#include <utility>

#include "driver/buffer_pool.h"
#include "driver/program.h"
#include "hal/host_backend.h"
#include "hal/status.h"

namespace nnhal::driver {

std::optional<std::vector<Tensor>> ConstantFolder::Fold(const Graph& graph) {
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
  absl::StatusOr<std::vector<Tensor>> outputs = Evaluate(graph);
  if (!outputs.ok()) return std::nullopt;
  return *std::move(outputs);
}

absl::StatusOr<std::vector<Tensor>> ConstantFolder::Evaluate(const Graph& graph) {
  WeightCache weights;
  NNHAL_ASSIGN_OR_RETURN(const Program program, Program::Compile(graph, backend_, weights));
  std::vector<int64_t> sizes = {program.arena_bytes()};
  for (const OperandInfo& output : program.outputs()) sizes.push_back(output.byte_size());

  BufferPool pool(backend_);
  std::vector<PooledBuffer> buffers;
  std::vector<Binding> bindings;
  for (const int64_t size : sizes) {
    NNHAL_ASSIGN_OR_RETURN(buffers.emplace_back(), pool.Take(size));
    bindings.push_back({buffers.back().get()});
  }
  NNHAL_RETURN_IF_ERROR(program.Run(bindings, {}));

  std::vector<Tensor> constants;
  for (size_t slot = 1; slot < sizes.size(); ++slot) {
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<HostBuffer> copy,
                           HostBuffer::Allocate(sizes[slot]));
    if (sizes[slot] > 0) {
      NNHAL_RETURN_IF_ERROR(buffers[slot].get()->Read(0, std::span(copy->data(), sizes[slot])));
    }
    constants.push_back({program.outputs()[slot - 1], {copy, copy->data()}});
  }
  return constants;
}

}  // namespace nnhal::driver
