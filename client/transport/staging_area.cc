#include "client/transport/staging_area.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/transport/room.h"
#include "client/transport/scratch_pool.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

// The index of `pool`, which joins the list if it is new.
int32_t IndexOf(const RequestPool& pool, std::vector<RequestPool>& pools) {
  const auto index = static_cast<int32_t>(std::ranges::find(pools, pool) - pools.begin());
  if (index == std::ssize(pools)) pools.push_back(pool);
  return index;
}

// The next `length` bytes of the staging pool, which is listed as empty.
DataLocation Stage(int64_t length, std::vector<RequestPool>& pools, int64_t& staged_bytes) {
  // An empty argument needs a pool too, and no pool is empty.
  const int64_t taken = RoundUp(std::max<int64_t>(length, 1), kPreferredAlignment);
  return {IndexOf({}, pools), std::exchange(staged_bytes, staged_bytes + taken), length};
}

// `index` may be out of range, which is for the validator to say.
bool IsDeclaredEmpty(std::span<const InterfaceOperand> operands, size_t index) {
  return index < operands.size() && operands[index].is_exact && operands[index].rank() > 0;
}

// Gives each buffer a place: where it is, or else in the staging pool.
template <typename Byte>
void Place(std::span<const ArgumentBuffer<Byte>> buffers,
           std::span<const InterfaceOperand> operands, std::vector<RequestArgument>& arguments,
           std::vector<RequestPool>& pools, int64_t& staged_bytes) {
  arguments.clear();
  for (const auto& [bytes, dimensions, memory, driver_buffer, is_exact] : buffers) {
    if (bytes.empty() && driver_buffer == nullptr && !is_exact &&
        !IsDeclaredEmpty(operands, arguments.size())) {
      arguments.push_back({.has_no_value = true});
      continue;
    }
    DataLocation location;
    if (driver_buffer != nullptr) {
      location = {IndexOf(driver_buffer, pools)};
    } else if (memory == nullptr || bytes.empty()) {
      location = Stage(std::ssize(bytes), pools, staged_bytes);
    } else {
      location = {IndexOf(memory, pools), bytes.data() - memory->data(), std::ssize(bytes)};
    }
    arguments.push_back({.location = location, .dimensions = dimensions, .is_exact = is_exact});
  }
}

}  // namespace

absl::Status StagingArea::Bind(const ModelInterface& interface, std::span<const InputBuffer> inputs,
                               std::span<const OutputBuffer> outputs) {
  int64_t staged_bytes = 0;
  Place(inputs, interface.inputs, next_layout_.inputs, next_layout_.pools, staged_bytes);
  Place(outputs, interface.outputs, next_layout_.outputs, next_layout_.pools, staged_bytes);
  return AdoptNextLayout(interface, staged_bytes);
}

absl::Status StagingArea::AdoptNextLayout(const ModelInterface& interface, int64_t staged_bytes) {
  const bool is_the_same = request_ && next_layout_ == layout_;
  std::swap(layout_, next_layout_);
  next_layout_.pools.clear();
  if (is_the_same) return absl::OkStatus();

  request_.reset();
  if (const int64_t size = pool_ != nullptr ? pool_->size() : 0; staged_bytes > size) {
    NNHAL_ASSIGN_OR_RETURN(pool_, CreateScratchPool(GrownRoom(size, staged_bytes)));
  }
  Request unchecked = layout_;
  std::ranges::replace(unchecked.pools, RequestPool(), RequestPool(pool_));
  NNHAL_ASSIGN_OR_RETURN(request_, ValidateRequest(std::move(unchecked), interface));
  return absl::OkStatus();
}

absl::StatusOr<ExecutionResult> StagingArea::CopyInAndRun(Burst& burst,
                                                          std::span<const InputBuffer> inputs,
                                                          const ExecuteOptions& options) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_copied()) continue;
    // Not std::ranges::copy, which GCC 12 makes a loop over single bytes.
    std::copy_n(inputs[i].bytes.data(), inputs[i].bytes.size(),
                pool_->data() + layout_.inputs[i].location.offset);
  }
  const Patience patience(options);
  absl::StatusOr<ExecutionResult> result = burst.Execute(*request_, options);
  // After the one, the daemon may still be writing the pool. After the other, its size may be what
  // the quota refuses, even to a smaller run.
  if (!result.ok() && (patience.gave_up() || absl::IsResourceExhausted(result.status())))
    *this = {};
  return result;
}

absl::StatusOr<ExecutionResult> StagingArea::Run(Burst& burst, const ModelInterface& interface,
                                                 std::span<const InputBuffer> inputs,
                                                 std::span<const OutputBuffer> outputs,
                                                 const ExecuteOptions& options) {
  absl::StatusOr<ExecutionResult> result = CopyInAndRun(burst, inputs, options);
  if (!result.ok() || !result->has_values()) return result;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [shape, is_sufficient] = result->output_shapes[i];
    if (!outputs[i].is_copied() || !is_sufficient) continue;
    std::copy_n(pool_->data() + layout_.outputs[i].location.offset,
                interface.outputs[i].element_size() * ElementCount(shape), outputs[i].bytes.data());
  }
  return result;
}

// Only one attempt computes. One before it ends as soon as the daemon knows the outputs' sizes.
absl::Status StagingArea::RunFor(OutputReceiver receiver, Burst& burst,
                                 const ModelInterface& interface,
                                 std::span<const InputBuffer> inputs, ExecuteOptions options) {
  const std::vector<InterfaceOperand>& outputs = interface.outputs;
  if (rooms_.empty()) std::ranges::transform(outputs, std::back_inserter(rooms_), FirstRoom);
  options.spill_outputs = true;
  for (size_t attempt = 0; attempt < outputs.size() + kSpareAttempts; ++attempt) {
    int64_t staged_bytes = 0;
    Place(inputs, interface.inputs, next_layout_.inputs, next_layout_.pools, staged_bytes);
    next_layout_.outputs.clear();
    for (const int64_t room : rooms_) {
      next_layout_.outputs.push_back({.location = Stage(room, next_layout_.pools, staged_bytes)});
    }
    NNHAL_RETURN_IF_ERROR(AdoptNextLayout(interface, staged_bytes));
    NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, CopyInAndRun(burst, inputs, options));
    const bool has_values = result.has_values();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [shape, is_sufficient] = result.output_shapes[i];
      if (!is_sufficient) rooms_[i] = RoomFor(outputs[i], shape, rooms_[i]);
      if (!has_values) continue;
      receiver(i, shape, OutputBytes(result, *request_, interface, i));
    }
    if (has_values) return absl::OkStatus();
  }
  return OutputsKeepGrowing();
}

void StagingArea::ForgetCallersPools() {
  const auto is_staging = [](const RequestPool& pool) { return pool == RequestPool(); };
  if (std::ranges::all_of(layout_.pools, is_staging)) return;
  request_.reset();
  layout_.pools.clear();
}

}  // namespace nnhal
