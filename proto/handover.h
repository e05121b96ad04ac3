// The framing of the companion connection, which nnhal/v1/handover.proto describes.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"
#include "nnhal/v1/handover.pb.h"

namespace nnhal::proto {

// Its first byte tells it from HTTP/2, which starts with "PRI".
inline constexpr std::string_view kHandoverGreeting = "NNHALFD1";

// All of these block. A closed or broken connection is ErrorStatus::kDeadObject, and after any
// error the connection is of no further use.

absl::Status SendGreeting(int socket);
absl::Status ReceiveGreeting(int socket);

// `fd` travels with the message, unless it is -1.
absl::Status SendFrame(int socket, const google::protobuf::MessageLite& message, int fd = -1);

// The first descriptor that came with a message, if any. Further ones are closed.
struct Attachment {
  UniqueFd fd;
  absl::Status status;  // ResourceExhausted if this process had no room for it.
};
absl::StatusOr<Attachment> ReceiveFrame(int socket, google::protobuf::MessageLite& message);

}  // namespace nnhal::proto
