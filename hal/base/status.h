// Errors. Everything fallible returns absl::Status; this file ties it to the HAL's ErrorStatus.
#pragma once

#include <cerrno>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "hal/base/text.h"

namespace nnhal {

enum class ErrorStatus : int32_t {
  kNone = 0,
  kDeviceUnavailable = 1,
  kGeneralFailure = 2,
  kOutputInsufficientSize = 3,
  kInvalidArgument = 4,
  kMissedDeadlineTransient = 5,
  kMissedDeadlinePersistent = 6,
  kResourceExhaustedTransient = 7,
  kResourceExhaustedPersistent = 8,
  kDeadObject = 10000,  // The daemon has died, or the worker that held the model or buffer.
};

// A status with the nearest canonical code, from which ErrorStatusOf recovers `error` exactly.
absl::Status MakeStatus(ErrorStatus error, std::string_view message);
ErrorStatus ErrorStatusOf(const absl::Status& status);

// Puts "`context`: " before the message, keeping the code.
absl::Status WithContext(const absl::Status& status, std::string_view context);

// "`what`: <the text of `error`>". Running out of memory or descriptors is ResourceExhausted.
absl::Status SystemError(std::string_view what, int error = errno);

// A rule is broken.
template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(Text(parts...));
}

// Valid, but not something that this device or build does.
template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(Text(parts...));
}

// Any other failure.
template <typename... Parts>
absl::Status GeneralFailure(const Parts&... parts) {
  return absl::InternalError(Text(parts...));
}

// Past a limit of hal/limits.h, so that trying again cannot help.
template <typename... Parts>
absl::Status OverLimit(const Parts&... parts) {
  return MakeStatus(ErrorStatus::kResourceExhaustedPersistent, Text(parts...));
}

}  // namespace nnhal

// Returns a failed status to the caller. Further arguments are joined into its context.
#define NNHAL_RETURN_IF_ERROR(expression, ...)                        \
  do {                                                                \
    if (absl::Status nnhal_status = (expression); !nnhal_status.ok()) \
      return NNHAL_IN_CONTEXT(nnhal_status, __VA_ARGS__);             \
  } while (false)

// Declares or assigns `target` from a StatusOr, or returns as NNHAL_RETURN_IF_ERROR does.
#define NNHAL_ASSIGN_OR_RETURN(target, expression, ...) \
  NNHAL_ASSIGN_THROUGH(NNHAL_JOIN(nnhal_result_, __LINE__), target, expression, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations and names.
#define NNHAL_ASSIGN_THROUGH(result, target, expression, ...)              \
  auto result = (expression);                                              \
  if (!result.ok()) return NNHAL_IN_CONTEXT(result.status(), __VA_ARGS__); \
  target = *std::move(result)
#define NNHAL_IN_CONTEXT(status, ...) \
  __VA_OPT__(::nnhal::WithContext)(status __VA_OPT__(, ::nnhal::Text(__VA_ARGS__)))
// NOLINTEND(bugprone-macro-parentheses)
#define NNHAL_JOIN(a, b) NNHAL_JOIN_EXPANDED(a, b)
#define NNHAL_JOIN_EXPANDED(a, b) a##b
