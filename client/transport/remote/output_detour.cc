#include "client/transport/remote/output_detour.h"

#include <algorithm>
#include <functional>

#include "client/transport/room.h"
#include "client/transport/scratch_pool.h"
#include "hal/base/cpu_access.h"
#include "hal/base/status.h"

namespace nnhal::remote {
namespace {

bool IsInCallersMemory(const Request& request, const RequestArgument& output) {
  if (output.has_no_value || output.location.length == 0) return false;
  const Memory* pool = request.pools[output.location.pool_index].memory.get();
  return pool != nullptr && !IsScratchPool(*pool);
}

}  // namespace

bool OutputDetour::IsNeededFor(const Request& request) {
  return std::ranges::any_of(request.outputs,
                             std::bind_front(IsInCallersMemory, std::cref(request)));
}

absl::StatusOr<Request> OutputDetour::Divert(const Request& request) {
  Request diverted = request;
  int64_t end = 0;
  for (RequestArgument& output : diverted.outputs) {
    if (!IsInCallersMemory(request, output)) continue;
    output.location = {static_cast<int32_t>(request.pools.size()), end, output.location.length};
    end += RoundUp(output.location.length, kPreferredAlignment);
  }
  if (const int64_t size = pool_ != nullptr ? pool_->size() : 0; end > size) {
    NNHAL_ASSIGN_OR_RETURN(pool_, CreateScratchPool(GrownRoom(size, end)));
  }
  diverted.pools.emplace_back(pool_);
  return diverted;
}

absl::Status OutputDetour::CopyBack(const Request& diverted, const Request& request,
                                    const ModelInterface& interface,
                                    const ExecutionResult& result) const {
  for (size_t i = 0; i < request.outputs.size() && result.has_values(); ++i) {
    const DataLocation& from = diverted.outputs[i].location;
    const DataLocation& to = request.outputs[i].location;
    const auto& [shape, is_sufficient] = result.output_shapes[i];
    if (from == to || !is_sufficient) continue;
    const Memory& target = *request.pools[to.pool_index].memory;
    CpuAccess access;
    NNHAL_RETURN_IF_ERROR(access.Add(target));
    std::copy_n(pool_->data() + from.offset,
                interface.outputs[i].element_size() * ElementCount(shape),
                target.data() + to.offset);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::remote
