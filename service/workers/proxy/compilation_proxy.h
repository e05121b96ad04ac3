#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "hal/backend.h"
#include "service/workers/proxy/lent_pools.h"
#include "service/workers/worker.h"

namespace nnhal::workers {

struct CommandBufferProxy final : CommandBuffer {
  explicit CommandBufferProxy(std::shared_ptr<Worker> worker) : object(std::move(worker)) {}

  std::vector<std::shared_ptr<const void>> weights;  // First, so that they go last.
  const RemoteObject object;
};

// As Backend::Compile. `pools` outlives the result.
absl::StatusOr<std::unique_ptr<Compilation>> CompileInWorker(const std::shared_ptr<Worker>& worker,
                                                             int32_t device, const LentPools& pools,
                                                             const Graph& graph);

}  // namespace nnhal::workers
