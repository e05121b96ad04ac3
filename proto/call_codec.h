// What the service's calls carry besides a model, to and from the wire.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "hal/device.h"
#include "nnhal/v1/device_service.pb.h"
#include "proto/model_codec.h"

namespace nnhal::proto {

// The trailing metadata that holds a failed call's ErrorStatus, in decimal.
inline constexpr char kErrorStatusKey[] = "nnhal-error-status";

// An error's text travels as metadata, which clients cap at 8 KiB after percent-encoding.
inline constexpr size_t kLongestErrorMessage = 2048;

// Of one message of WritePool or ReadPool. Well within gRPC's default limit.
inline constexpr int64_t kPoolChunkBytes = 1 << 20;

void Encode(const DeviceInfo& info, v1::DeviceInfo& message);
DeviceInfo Decode(const v1::DeviceInfo& message);

// The HAL's "no deadline", "no duration" and "default timeout".
inline constexpr int64_t kUnset = -1;

// An absolute deadline means something only on this machine. To another it goes as a timeout.
template <typename Message>
void EncodeDeadline(Deadline deadline, bool same_clock, Message& message) {
  if (deadline == kNoDeadline) return;
  if (same_clock || deadline < Deadline()) {
    message.set_deadline_ns(deadline.time_since_epoch().count());
  } else {
    message.set_timeout_ns(std::max<int64_t>((deadline - BootClock::now()).count(), 0));
  }
}

inline Deadline DecodeDeadline(int64_t nanoseconds) {
  return nanoseconds == kUnset ? kNoDeadline : Deadline(std::chrono::nanoseconds(nanoseconds));
}

// A negative timeout becomes a negative deadline, for the validator to refuse.
template <typename Message>
Deadline DecodeDeadline(const Message& message) {
  const int64_t timeout = message.has_timeout_ns() ? message.timeout_ns() : kUnset;
  return std::min(
      DecodeDeadline(message.has_deadline_ns() ? message.deadline_ns() : kUnset),
      timeout < 0 ? DecodeDeadline(timeout) : DeadlineAfter(std::chrono::nanoseconds(timeout)));
}

// Encoding leaves out the deadline and the cache.
void Encode(const PrepareOptions& options, v1::PrepareModelRequest& message);
PrepareOptions DecodeOptions(const v1::PrepareModelRequest& message);
void Encode(const ExecuteOptions& options, v1::ExecuteRequest& message);
ExecuteOptions DecodeOptions(const v1::ExecuteRequest& message);

absl::Status Encode(const Request& request, const HandleSource& handles, v1::Request& message);
absl::StatusOr<Request> Decode(const v1::Request& message, const HandleLookup& handles);

// Outputs in private pools travel with the result. Decoding puts them into the pools of `request`.
void Encode(const ExecutionResult& result, const ValidatedRequest& request,
            const ModelInterface& interface, v1::ExecuteResponse& message);
absl::StatusOr<ExecutionResult> Decode(const v1::ExecuteResponse& message, const Request& request);

// The first `size` bytes of an argument of an unvalidated request. Nothing unless they lie within
// the argument and within memory that allows the access.
std::optional<std::span<std::byte>> ArgumentBytes(const Request& request, Direction direction,
                                                  size_t index, int64_t size);

void Encode(const Timing& timing, v1::Timing& message);
Timing Decode(const v1::Timing& message);

using WireRoles = google::protobuf::RepeatedPtrField<v1::AllocateBufferRequest::Role>;
void Encode(const std::vector<BufferRole>& roles, WireRoles& field);
std::vector<BufferRole> Decode(const WireRoles& field);

// For an Outcome or a HandoverReply.
template <typename Message>
void EncodeStatus(const absl::Status& status, Message& message) {
  message.set_error_status(static_cast<int32_t>(ErrorStatusOf(status)));
  message.set_error_message(std::string(status.message().substr(0, kLongestErrorMessage)));
}
template <typename Message>
absl::Status DecodeStatus(const Message& message) {
  if (message.error_status() == 0) return absl::OkStatus();
  return MakeStatus(static_cast<ErrorStatus>(message.error_status()), message.error_message());
}

}  // namespace nnhal::proto
