#include "client/staging_area.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "hal/status.h"

namespace nnhal {
namespace {

constexpr int32_t kStagingPool = 0;

// Gives each buffer a place: where it is, if that is shared memory, or else in the staging pool.
class RequestLayout {
 public:
  template <typename Byte>
  std::vector<RequestArgument> Place(std::span<const ArgumentBuffer<Byte>> buffers) {
    std::vector<RequestArgument> arguments;
    arguments.reserve(buffers.size());
    for (const auto& [bytes, dimensions, memory] : buffers) {
      arguments.push_back(bytes.empty() ? RequestArgument{.has_no_value = true}
                                        : RequestArgument{.location = Locate(bytes, memory),
                                                          .dimensions = dimensions});
    }
    return arguments;
  }

  int64_t staged_bytes() const { return staged_bytes_; }

  std::vector<std::shared_ptr<const Memory>> PoolsWith(std::shared_ptr<const Memory> staging) && {
    pools_[kStagingPool] = std::move(staging);
    return std::move(pools_);
  }

 private:
  DataLocation Locate(std::span<const std::byte> bytes,
                      const std::shared_ptr<const Memory>& memory) {
    if (memory == nullptr) {
      const int64_t offset = staged_bytes_;
      staged_bytes_ += RoundUp(std::ssize(bytes), kPreferredAlignment);
      return {kStagingPool, offset, std::ssize(bytes)};
    }
    const auto index = static_cast<int32_t>(std::ranges::find(pools_, memory) - pools_.begin());
    if (index == std::ssize(pools_)) pools_.push_back(memory);
    return {index, bytes.data() - memory->data(), std::ssize(bytes)};
  }

  std::vector<std::shared_ptr<const Memory>> pools_ = {nullptr};
  int64_t staged_bytes_ = 0;
};

bool IsStaged(const RequestArgument& argument) {
  return !argument.has_no_value && argument.location.pool_index == kStagingPool;
}

}  // namespace

absl::StatusOr<ExecutionResult> StagingArea::Run(const PreparedModel& model,
                                                 std::span<const InputBuffer> inputs,
                                                 std::span<const OutputBuffer> outputs,
                                                 const ExecuteOptions& options) {
  RequestLayout layout;
  Request unchecked = {layout.Place(inputs), layout.Place(outputs)};
  if (pool_ == nullptr || pool_->size() < layout.staged_bytes()) {
    NNHAL_ASSIGN_OR_RETURN(pool_,
                           Memory::CreateShared(std::max<int64_t>(layout.staged_bytes(), 1)));
  }
  unchecked.pools = std::move(layout).PoolsWith(pool_);
  NNHAL_ASSIGN_OR_RETURN(const ValidatedRequest request,
                         ValidateRequest(std::move(unchecked), model.interface()));

  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsStaged(request->inputs[i])) continue;
    std::ranges::copy(inputs[i].bytes, pool_->data() + request->inputs[i].location.offset);
  }
  NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, model.Execute(request, options));
  if (!result.outputs_sufficient()) return result;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!IsStaged(request->outputs[i])) continue;
    const int64_t size = ElementSize(model.interface().outputs[i].type) *
                         ElementCount(result.output_shapes[i].dimensions);
    std::copy_n(pool_->data() + request->outputs[i].location.offset, size, outputs[i].bytes.data());
  }
  return result;
}

}  // namespace nnhal
