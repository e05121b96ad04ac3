#include "hal/device/options.h"

#include <unordered_set>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/validation/rules.h"

namespace nnhal {
namespace {

absl::Status ValidateDeadline(Deadline deadline) {
  if (deadline >= Deadline()) return absl::OkStatus();
  return InvalidArgument("the deadline is negative: ", deadline.time_since_epoch().count(), " ns");
}

absl::Status ValidateHints(const Hints& hints) {
  if (hints.values.empty() && hints.extensions.empty()) return absl::OkStatus();
  int64_t bytes = 0;
  for (const Hint& hint : hints.values) bytes += sizeof(hint.token) + hint.value.size();
  if (bytes > kMaxHintBytes) {
    return InvalidArgument("hints of ", SizeText(bytes), " are above the limit of ",
                           SizeText(kMaxHintBytes));
  }
  NNHAL_RETURN_IF_ERROR(validation::ExtensionPrefixes::Check(hints.extensions).status(), "hints");
  std::unordered_set<int32_t> tokens;
  for (const Hint& hint : hints.values) {
    if (!tokens.insert(hint.token).second) {
      return InvalidArgument("hint token ", hint.token, " is listed twice");
    }
  }
  return absl::OkStatus();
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
  NNHAL_RETURN_IF_ERROR(ValidateHints(options.hints));
  return ValidateDeadline(options.deadline);
}

absl::Status ValidateOptions(const ExecuteOptions& options) {
  if (options.loop_timeout.count() < 0 || options.loop_timeout > kMaxLoopTimeout) {
    return InvalidArgument("the loop timeout must be 0 to ", kMaxLoopTimeout.count(), " ns, got ",
                           options.loop_timeout.count());
  }
  NNHAL_RETURN_IF_ERROR(ValidateHints(options.hints));
  return ValidateDeadline(options.deadline);
}

absl::Status ValidateOptions(const FenceOptions& options) {
  if (options.duration && options.duration->count() < 0) {
    return InvalidArgument("the duration after fences is negative: ", options.duration->count(),
                           " ns");
  }
  if (options.wait_for.size() > kMaxWaitFences) {
    return InvalidArgument(options.wait_for.size(), " wait fences are above the limit of ",
                           kMaxWaitFences);
  }
  for (size_t i = 0; i < options.wait_for.size(); ++i) {
    if (options.wait_for[i] == nullptr) return InvalidArgument("wait fence ", i, " is null");
  }
  return absl::OkStatus();
}

}  // namespace nnhal
