#pragma once

#include <cstdint>
#include <memory>

#include "hal/backend.h"
#include "service/workers/proxy/lent_pools.h"
#include "service/workers/worker.h"

namespace nnhal::workers {

// Stands for one backend of `worker`, and is of no more use once that has ended.
//
// The driver takes any error of a support query for a no. So one that gets no verdict, as when the
// worker ends, throws Abandoned like a checkpoint.
std::shared_ptr<Backend> CreateBackendProxy(std::shared_ptr<Worker> worker, int32_t device,
                                            BackendInfo info, std::shared_ptr<LentPools> pools);

}  // namespace nnhal::workers
