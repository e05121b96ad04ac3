#include "hal/base/status.h"

#include <string>
#include <system_error>

#include "absl/strings/cord.h"

namespace nnhal {
namespace {

// Three canonical codes stand for two HAL statuses each. This payload marks the second.
constexpr char kSecondMeaning[] = "nnhal/second_meaning";

struct Mapping {
  ErrorStatus error;
  absl::StatusCode code;
  bool second_meaning = false;
};

constexpr Mapping kMappings[] = {
    {ErrorStatus::kNone, absl::StatusCode::kOk},
    {ErrorStatus::kDeviceUnavailable, absl::StatusCode::kUnavailable},
    {ErrorStatus::kDeadObject, absl::StatusCode::kUnavailable, true},
    {ErrorStatus::kOutputInsufficientSize, absl::StatusCode::kOutOfRange},
    {ErrorStatus::kInvalidArgument, absl::StatusCode::kInvalidArgument},
    {ErrorStatus::kMissedDeadlineTransient, absl::StatusCode::kDeadlineExceeded},
    {ErrorStatus::kMissedDeadlinePersistent, absl::StatusCode::kDeadlineExceeded, true},
    {ErrorStatus::kResourceExhaustedTransient, absl::StatusCode::kResourceExhausted},
    {ErrorStatus::kResourceExhaustedPersistent, absl::StatusCode::kResourceExhausted, true},
};

}  // namespace

absl::Status MakeStatus(ErrorStatus error, std::string_view message) {
  for (const Mapping& mapping : kMappings) {
    if (mapping.error != error) continue;
    absl::Status status(mapping.code, std::string(message));
    if (mapping.second_meaning) status.SetPayload(kSecondMeaning, absl::Cord());
    return status;
  }
  return GeneralFailure(message);
}

ErrorStatus ErrorStatusOf(const absl::Status& status) {
  const bool second_meaning = status.GetPayload(kSecondMeaning).has_value();
  for (const Mapping& mapping : kMappings) {
    if (mapping.code == status.code() && mapping.second_meaning == second_meaning) {
      return mapping.error;
    }
  }
  return ErrorStatus::kGeneralFailure;
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok() || context.empty()) return status;
  absl::Status result(status.code(), Text(context, ": ", status.message()));
  status.ForEachPayload(
      [&](absl::string_view key, const absl::Cord& value) { result.SetPayload(key, value); });
  return result;
}

absl::Status SystemError(std::string_view what, int error) {
  const bool exhausted = error == ENOMEM || error == EMFILE || error == ENFILE || error == ENOSPC;
  return MakeStatus(
      exhausted ? ErrorStatus::kResourceExhaustedTransient : ErrorStatus::kGeneralFailure,
      Text(what, ": ", std::generic_category().message(error)));
}

}  // namespace nnhal
