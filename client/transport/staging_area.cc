#include "client/transport/staging_area.h"

#include <algorithm>
#include <utility>

#include "hal/base/status.h"

namespace nnhal {
namespace {

// `index` may be out of range, which is for the validator to say.
bool IsDeclaredEmpty(std::span<const InterfaceOperand> operands, size_t index) {
  return index < operands.size() && operands[index].is_exact && operands[index].rank() > 0;
}

// Gives each buffer a place: where it is, or else in the staging pool, which is listed as empty.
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
    const bool is_staged = memory == nullptr || bytes.empty();
    RequestPool pool;
    if (driver_buffer != nullptr) {
      pool.buffer = driver_buffer;
    } else if (!is_staged) {
      pool.memory = memory;
    }
    DataLocation location = {static_cast<int32_t>(std::ranges::find(pools, pool) - pools.begin())};
    if (location.pool_index == std::ssize(pools)) pools.push_back(pool);
    if (driver_buffer == nullptr) {
      location.length = std::ssize(bytes);
      location.offset = is_staged ? staged_bytes : bytes.data() - memory->data();
      // An empty argument needs a pool too, and no pool is empty.
      if (is_staged)
        staged_bytes += RoundUp(std::max<int64_t>(location.length, 1), kPreferredAlignment);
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
  const bool is_the_same = request_ && next_layout_ == layout_;
  std::swap(layout_, next_layout_);
  next_layout_.pools.clear();
  if (is_the_same) return absl::OkStatus();

  request_.reset();
  if (staged_bytes > (pool_ != nullptr ? pool_->size() : 0)) {
    NNHAL_ASSIGN_OR_RETURN(pool_, Memory::CreateShared(staged_bytes));
  }
  Request unchecked = layout_;
  std::ranges::replace(unchecked.pools, RequestPool(), RequestPool(pool_));
  NNHAL_ASSIGN_OR_RETURN(request_, ValidateRequest(std::move(unchecked), interface));
  return absl::OkStatus();
}

absl::StatusOr<ExecutionResult> StagingArea::Run(Burst& burst, const ModelInterface& interface,
                                                 std::span<const InputBuffer> inputs,
                                                 std::span<const OutputBuffer> outputs,
                                                 const ExecuteOptions& options) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_copied()) continue;
    // Not std::ranges::copy, which GCC 12 makes a loop over single bytes.
    std::copy_n(inputs[i].bytes.data(), inputs[i].bytes.size(),
                pool_->data() + layout_.inputs[i].location.offset);
  }
  absl::StatusOr<ExecutionResult> result = burst.Execute(*request_, options);
  if (absl::IsCancelled(result.status())) *this = {};  // The daemon may still be writing the pool.
  if (!result.ok() || !result->outputs_sufficient()) return result;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_copied()) continue;
    const int64_t size =
        interface.outputs[i].element_size() * ElementCount(result->output_shapes[i].dimensions);
    std::copy_n(pool_->data() + layout_.outputs[i].location.offset, size, outputs[i].bytes.data());
  }
  return result;
}

void StagingArea::ForgetCallersPools() {
  const auto is_staging = [](const RequestPool& pool) { return pool == RequestPool(); };
  if (std::ranges::all_of(layout_.pools, is_staging)) return;
  request_.reset();
  layout_.pools.clear();
}

}  // namespace nnhal
