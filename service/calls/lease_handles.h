#pragma once

#include "proto/model_codec.h"
#include "service/tenancy/lease.h"

namespace nnhal::service {

// For decoding messages of `lease`, which outlives the result.
inline proto::HandleLookup HandlesOf(const Lease& lease) {
  const Account& account = *lease.owner().account;
  return {[&lease](uint64_t handle) { return lease.Find<const Memory>(handle); },
          [&lease](uint64_t handle) { return lease.Find<DriverBuffer>(handle); },
          account[Resource::kMemory], account[Resource::kPools]};
}

}  // namespace nnhal::service
