#pragma once

#include <google/protobuf/message.h>

#include <string_view>

#include "absl/status/statusor.h"
#include "hal/base/quota.h"

namespace nnhal::service {

// Parses a client's message. Two bytes on the wire can become over a hundred in memory, so all but
// the smallest are first measured, and charged to `memory` for as long as the result is held.
absl::StatusOr<Charge> ParseCharged(std::string_view bytes, google::protobuf::Message& message,
                                    const Quota& memory);

}  // namespace nnhal::service
