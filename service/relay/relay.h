#pragma once

#include "absl/status/status.h"
#include "service/relay/byte_stream.h"
#include "service/relay/call_gate.h"

namespace nnhal::service {

// Carries bytes both ways through `gate`. It blocks until one side closes, and returns why it
// ended.
absl::Status Relay(ByteStream& client, CallGate& gate, ByteStream& server);

}  // namespace nnhal::service
