#pragma once

#include <memory>

#include "client/transport/connection.h"
#include "client/transport/wire/pool_transfer.h"
#include "proto/burst_ring.h"

namespace nnhal::wire {

// The client's end of `ring`, which lies in `memory` and is served as `burst`. `pools` belongs to
// `connection`.
std::unique_ptr<BurstConnection> CreateRingClient(std::shared_ptr<Connection> connection,
                                                  PoolTransfer& pools, Handle model, Handle burst,
                                                  std::shared_ptr<Memory> memory,
                                                  const proto::BurstRing& ring);

}  // namespace nnhal::wire
