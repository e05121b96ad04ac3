#include "hal/device.h"

#include <algorithm>

#include "hal/status.h"

namespace nnhal {
namespace {

absl::Status ValidateDeadline(Deadline deadline) {
  if (deadline >= Deadline()) return absl::OkStatus();
  return InvalidArgument("the deadline is negative: ", deadline.time_since_epoch().count(), " ns");
}

}  // namespace

absl::Status ValidateOptions(const PrepareOptions& options) {
  if (options.preference < Preference::kLowPower ||
      options.preference > Preference::kSustainedSpeed) {
    return InvalidArgument("the preference must be 0 to 2, got ",
                           static_cast<int32_t>(options.preference));
  }
  if (options.priority < Priority::kLow || options.priority > Priority::kHigh) {
    return InvalidArgument("the priority must be 0 to 2, got ",
                           static_cast<int32_t>(options.priority));
  }
  return ValidateDeadline(options.deadline);
}

absl::Status ValidateOptions(const ExecuteOptions& options) {
  if (options.loop_timeout.count() < 0 || options.loop_timeout > kMaxLoopTimeout) {
    return InvalidArgument("the loop timeout must be 0 to ", kMaxLoopTimeout.count(), " ns, got ",
                           options.loop_timeout.count());
  }
  return ValidateDeadline(options.deadline);
}

bool ExecutionResult::outputs_sufficient() const {
  return std::ranges::all_of(output_shapes, &OutputShape::is_sufficient);
}

}  // namespace nnhal
